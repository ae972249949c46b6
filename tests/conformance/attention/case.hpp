// One attention problem: its sizes, its data, and where its tensors lie.
#pragma once

#include <ckplan/ckplan.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/arena.hpp"

namespace ck::test {

using Slot = ck_fmha_tensor;

struct Mask {
  std::string_view kind = "none";
  int left = -1;
  int right = -1;
};

enum class Data : uint8_t {
  normal,
  rising,   // scores grow along the keys, at a rate of each query's own
  falling,  // or shrink
  spikes,   // a few keys score far above or below the rest
  opposed,  // Q is all +4 and K all -4
};

// LSE and D are laid out as tensors of one channel.
struct Layout {
  const char* name = "";
  std::array<Axis, 4> order{batch_axis, position_axis, head_axis, channel_axis};  // from the outermost
  Axes steps{1, 1, 1, 1};  // multiply the strides: -1 reverses an axis, 0 broadcasts it, 2 leaves gaps
  int64_t padding = 0;     // unused elements after every axis
};

struct Case {
  FloatType type = FloatType::bf16;
  int batch = 2;
  int heads_q = 2;
  int heads_k = heads_q;
  int seqlen_q = 0;
  int seqlen_k = seqlen_q;
  int hdim_q = 64;
  int hdim_v = hdim_q;
  Mask mask{};
  Data data = Data::normal;
  std::optional<double> scale{};
  std::map<Slot, Layout> layouts{};  // the others get no strides attribute
  bool is_packed = false;            // Q, K and V are parts of one tensor, and so are their gradients
  int alignment = 16;                // pointers have this and no more
  std::optional<Axis> far_axis{};    // its last index times its stride passes 2^31 in every tensor
  int executions = 1;                // in a row, on one workspace
};

struct Operand {
  Slot slot;
  const char* name;
};

inline constexpr std::array<Operand, 11> operands{{{CK_FMHA_Q, "Q"},
                                                   {CK_FMHA_K, "K"},
                                                   {CK_FMHA_V, "V"},
                                                   {CK_FMHA_O, "O"},
                                                   {CK_FMHA_LSE, "LSE"},
                                                   {CK_FMHA_DO, "DO"},
                                                   {CK_FMHA_DQ, "DQ"},
                                                   {CK_FMHA_DK, "DK"},
                                                   {CK_FMHA_DV, "DV"},
                                                   {CK_FMHA_D, "D"},
                                                   {CK_FMHA_DQ_ACC, "DQ_ACC"}}};

constexpr bool is_row_statistic(Slot slot) { return slot == CK_FMHA_LSE || slot == CK_FMHA_D; }

// All but the strides, as the ckplan command takes them.
std::string attributes_of(const Case& problem);

// Tells the case from all others.
std::string describe(const Case& problem);

// The case with fewer sequences, and then fewer heads, until its forward pass on whole tiles takes at most
// `work_limit` multiplications. Lengths and head dimensions stay, since they decide where tiles end.
Case scaled_down(Case problem, double work_limit);

// The shape of the host's values: a long batch repeats its first few sequences.
Axes distinct_shape(const Case& problem, Slot slot);

// Q, K, V or DO, already rounded to the case's type.
HostTensor<float> make_input(const Case& problem, Slot slot, int seed);

struct MemoryMap {
  std::map<Slot, View> views;
  int64_t slab_bytes = 0;
  std::optional<Spread> spread;
};

// Lays the operands out one after the other, with guard bands around each.
MemoryMap map_memory(const Case& problem, bool has_stage_operands);

}  // namespace ck::test
