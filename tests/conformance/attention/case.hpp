// One attention problem: its sizes, its features, its data and its layouts.
#pragma once

#include <ckplan/ckplan.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/element_type.hpp"
#include "conformance/host_tensor.hpp"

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
  anchor,   // the first key scores about 11 above the rest, whose values are all near 4
};

enum class Bias : uint8_t { none, of_input_type, fp32, alibi };

enum class BiasData : uint8_t {
  normal,
  zero,
  holes,  // minus infinity in single scores, at the start of some rows, and all along others
  negative_slopes,
};

// What the boolean MASK hides.
enum class Hidden : uint8_t {
  no_mask,
  holes,                   // as in the bias
  all_but_corner,          // the first four queries see the first four keys
  nan_keys,                // keys that are NaN, which only the forward pass has to bear
  nan_keys_past_diagonal,  // the same keys, where a top-left causal mask leaves them visible
};

struct Features {
  Bias bias = Bias::none;
  BiasData bias_data = BiasData::normal;
  bool has_bias_grad = false;
  Hidden hidden = Hidden::no_mask;
  double softcap = 0;
  bool has_sinks = false;
  bool has_dlse = false;
  double dropout_p = 0;
  bool has_rng_state = false;
  bool is_deterministic = false;

  [[nodiscard]] bool has_elementwise_bias() const { return bias != Bias::none && bias != Bias::alibi; }
  bool operator==(const Features&) const = default;
};

// Where a sequence's queries or keys lie along the position axis.
struct Extent {
  int start = 0;
  int length = 0;
};

// The queries or the keys of group mode.
struct Packing {
  std::vector<int> lengths;
  int gap = 0;       // unused rows before every sequence; with any, SEQLEN is bound
  int trailing = 0;  // rows after the last start

  [[nodiscard]] int start(int64_t sequence) const;
  [[nodiscard]] int total() const { return start(std::ssize(lengths)) + trailing; }
};

struct Packings {
  Packing q, k;
};

// Every tensor is laid out along the same four axes: LSE has one channel, and a bias has its keys for
// channels.
struct Layout {
  const char* name = "";
  std::array<Axis, 4> order{batch_axis, position_axis, head_axis, channel_axis};  // from the outermost
  Axes steps{1, 1, 1, 1};  // multiply the strides: -1 reverses an axis, 0 broadcasts it, 2 leaves gaps
  int64_t padding = 0;     // unused elements after every axis
  int64_t multiple = 1;    // and more, up to a multiple of this
};

struct Case {
  ElementType type = ElementType::bf16;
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
  Features features{};
  std::optional<Packings> group{};   // seqlen_q and seqlen_k are then only what is declared
  std::map<Slot, Layout> layouts{};  // the others get no strides attribute
  bool is_packed = false;            // Q, K and V are parts of one tensor, and so are their gradients
  int alignment = 16;                // pointers have this and no more
  std::optional<Axis> far_axis{};    // its last index times its stride passes 2^31 in every tensor
  int executions = 1;                // in a row, on one workspace
  bool is_forward_only = false;
  // Starts or lengths to bind in place of the right ones. The results then don't count, only where they go.
  std::map<Slot, std::vector<int>> bad_lists{};

  [[nodiscard]] bool is_plain() const {
    return features == Features{.is_deterministic = features.is_deterministic} && !group;
  }
  [[nodiscard]] Extent queries(int64_t sequence) const;
  [[nodiscard]] Extent keys(int64_t sequence) const;
};

// All but the strides, as the ckplan command takes them.
std::string attributes_of(const Case& problem);

// Tells the case from all others.
std::string describe(const Case& problem);

// The case with fewer sequences, and then fewer heads, until its forward pass on whole tiles takes at most
// `work_limit` multiplications, which count for more with features and repeated executions. Lengths and head
// dimensions stay, since they decide where tiles end.
Case scaled_down(Case problem, double work_limit);

}  // namespace ck::test
