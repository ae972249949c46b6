#include "ops/fmha/schema.hpp"

#include <cstdint>
#include <limits>

#include "ops/fmha/planner.hpp"
#include "ops/fmha/scalars.hpp"
#include "ops/fmha/slots.hpp"

namespace ck::fmha {
namespace {

constexpr double int_max = std::numeric_limits<int32_t>::max();

std::vector<AttributeDef> attribute_defs(Pass pass) {
  return {
      {.name = "dtype", .kind = CK_KIND_WORD, .words = float_type_names, .help = "the type of Q, K, V and O"},
      integer_attribute("batch", 0, int_max, required, "the number of sequences"),
      integer_attribute("nhead_q", 1, int_max, required, "the number of query heads"),
      integer_attribute("nhead_k", 1, int_max, "nhead_q",
                        "the number of key and value heads; divides nhead_q"),
      integer_attribute("seqlen_q", 0, max_sequence_length, required,
                        "queries per sequence; in group mode, the most"),
      integer_attribute("seqlen_k", 0, max_sequence_length, computes_scores(pass) ? required : "seqlen_q",
                        "keys per sequence; in group mode, the most"),
      integer_attribute("total_q", 0, int_max, "none", "group mode: the packed length of the queries"),
      integer_attribute("total_k", 0, int_max, "none", "group mode: the packed length of the keys"),
      integer_attribute("hdim_q", 1, max_head_dim, required, "the head dimension of Q and K"),
      integer_attribute("hdim_v", 1, max_head_dim, "hdim_q", "the head dimension of V and O"),
      choice_attribute("mode", mode_names, "sequences of one length, or packed ones of any lengths"),
      choice_attribute("bias", bias_names, "what is added to the scores"),
      {.name = "bias_dtype",
       .kind = CK_KIND_WORD,
       .words = float_type_names,
       .derived = "dtype",
       .help = "the type of an elementwise bias: dtype or fp32"},
      flag_attribute("has_bias_grad", "the backward pass writes DBIAS"),
      choice_attribute("mask", mask_names, "the corner that the window's diagonal starts from"),
      integer_attribute("window_left", -1, int_max, "-1", "keys visible before the diagonal; -1 for all"),
      integer_attribute("window_right", -1, int_max, "0 for top_left and bottom_right, else -1",
                        "keys visible after the diagonal; -1 for all"),
      {.name = "dropout_p",
       .kind = CK_KIND_REAL,
       .max = 1,
       .fallback = 0,
       .help = "the chance that a score is dropped; below 1"},
      flag_attribute("is_deterministic", "every run gives the same bits"),
      {.name = "softcap",
       .kind = CK_KIND_REAL,
       .max = largest_softcap,
       .fallback = 0,
       .help = "scores become softcap * tanh(score / softcap); 0 for no cap"},
      integer_attribute("pad_hdim_q", 0, 8, "the least that fits",
                        "0 exact, 8 any multiple of 8, 1 any size"),
      integer_attribute("pad_hdim_v", 0, 8, "the least that fits",
                        "0 exact, 8 any multiple of 8, 1 any size"),
      {.name = "block_per_cu",
       .min = -1,
       .max = int_max,
       .fallback = -1,
       .help = "blocks that a compute unit should hold, a hint; -1 means 1"},
      flag_attribute("has_sinks", "each head has a sink logit in SINKS"),
      flag_attribute("has_dlse", "the backward pass reads DLSE"),
      flag_attribute("has_rng_state", "dropout reads its seed and offset from RNG_STATE"),
      flag_attribute("has_mask_tensor", "MASK hides scores"),
  };
}

Op make_op(Pass pass, std::string_view help) {
  return with_common_attributes({.name = name_of(pass),
                                 .help = help,
                                 .attributes = attribute_defs(pass),
                                 .tensors = tensor_defs(),
                                 .scalars = scalar_defs(),
                                 .plan = [pass](const Attributes& given) { return plan(pass, given); }});
}

}  // namespace

std::vector<Op> make_ops() {
  return {
      make_op(Pass::forward, "attention forward: O and LSE from Q, K and V"),
      make_op(Pass::backward, "attention backward: DQ, DK and DV"),
      make_op(Pass::ograd_dot_o, "first backward stage: D = rowsum(DO * O)"),
      make_op(Pass::dqdkdv, "second backward stage: DK and DV, and adds Q's gradient to DQ_ACC"),
      make_op(Pass::convert_dq, "third backward stage: rounds DQ_ACC to DQ"),
  };
}

}  // namespace ck::fmha
