#include "ops/fmha/planner.hpp"

#include <algorithm>

#include "base/message.hpp"
#include "ops/fmha/scalars.hpp"
#include "ops/fmha/slots.hpp"

namespace ck::fmha {
namespace {

// The declared ranges keep every size inside an int.
int size_attribute(const Attributes& attributes, std::string_view name, int derived = 0) {
  return static_cast<int>(attributes.integer(name, derived));
}

Shape plan_shape(const Attributes& attributes) {
  Shape shape{.batch = size_attribute(attributes, "batch"),
              .heads_q = size_attribute(attributes, "nhead_q"),
              .seqlen_q = size_attribute(attributes, "seqlen_q"),
              .hdim_q = size_attribute(attributes, "hdim_q")};
  shape.heads_k = size_attribute(attributes, "nhead_k", shape.heads_q);
  shape.seqlen_k = size_attribute(attributes, "seqlen_k", shape.seqlen_q);
  shape.hdim_v = size_attribute(attributes, "hdim_v", shape.hdim_q);
  if (shape.heads_q % shape.heads_k != 0) {
    reject("nhead_k is {}, but must divide nhead_q, which is {}", shape.heads_k, shape.heads_q);
  }
  return shape;
}

int plan_pad(const Attributes& attributes, std::string_view name, int real, int instance, Mode mode) {
  int needed = 1;
  if (real % 8 == 0) needed = real == instance ? 0 : 8;
  const int pad = size_attribute(attributes, name, needed == 0 && mode == Mode::group ? 8 : needed);
  if ((pad == 0 && needed != 0) || (pad == 8 && needed == 1)) {
    reject("{} is {}, but a head dimension of {} in the instance of {} needs {}", name, pad, real, instance,
           needed);
  }
  return pad;
}

Spec plan_spec(const Attributes& attributes, const Shape& shape) {
  const HeadDims instance = *std::ranges::find_if(
      instance_head_dims, [&](HeadDims dims) { return dims.q >= shape.hdim_q && dims.v >= shape.hdim_v; });
  const auto mode = attributes.choice<Mode>("mode");
  return make_spec({
      .signature = {.dtype = attributes.choice<DataType>("dtype"),
                    .hdim_q = instance.q,
                    .hdim_v = instance.v,
                    .mode = mode},
      .algorithm = {.bias = attributes.choice<BiasKind>("bias"),
                    .has_bias_grad = attributes.flag("has_bias_grad"),
                    .mask = attributes.choice<MaskKind>("mask"),
                    .has_dropout = attributes.real("dropout_p") > 0,
                    .is_deterministic = attributes.flag("is_deterministic"),
                    .pad_hdim_q = plan_pad(attributes, "pad_hdim_q", shape.hdim_q, instance.q, mode),
                    .pad_hdim_v = plan_pad(attributes, "pad_hdim_v", shape.hdim_v, instance.v, mode),
                    .block_per_cu = size_attribute(attributes, "block_per_cu")},
  });
}

int64_t plan_total(const Attributes& attributes, std::string_view name, Mode mode, bool is_needed) {
  if (mode == Mode::batch && attributes.has(name))
    reject("{} belongs to mode=group, but mode is batch", name);
  if (mode == Mode::group && is_needed && !attributes.has(name)) {
    reject("mode=group needs the attribute '{}' (the packed length)", name);
  }
  return attributes.integer(name);
}

Window plan_window(const Attributes& attributes, MaskKind mask) {
  const bool is_causal = mask == MaskKind::top_left || mask == MaskKind::bottom_right;
  const Window window{attributes.integer("window_left", -1),
                      attributes.integer("window_right", is_causal ? 0 : -1)};
  if (mask == MaskKind::none && (window.left != -1 || window.right != -1)) {
    reject("window_left {} and window_right {} need a mask: set mask to top_left, bottom_right or generic",
           window.left, window.right);
  }
  return window;
}

void plan_features(const Attributes& attributes, Problem& problem) {
  problem.bias_dtype = attributes.choice("bias_dtype", problem.dtype());
  problem.dropout_p = attributes.real("dropout_p");
  problem.softcap = attributes.real("softcap");
  problem.has_sinks = attributes.flag("has_sinks");
  problem.has_dlse = attributes.flag("has_dlse");
  problem.has_rng_state = attributes.flag("has_rng_state");
  problem.has_mask_tensor = attributes.flag("has_mask_tensor");
  if (problem.bias_dtype != problem.dtype() && problem.bias_dtype != DataType::fp32) {
    reject("bias_dtype is {}, but must be fp32 or the inputs' {}", name_of(problem.bias_dtype),
           name_of(problem.dtype()));
  }
  if (problem.softcap > 0 && problem.softcap < smallest_softcap) {
    reject("softcap is {}, but must be 0 or at least {}", problem.softcap, smallest_softcap);
  }
  if (problem.dropout_p == 1) reject("dropout_p is 1, but must be below 1");
  if (problem.has_rng_state && problem.dropout_p == 0) reject("has_rng_state needs a dropout_p above 0");
}

// In group mode, a bound: as if every sequence were the longest.
double count_flops(const Problem& problem) {
  const Shape& shape = problem.shape;
  const double heads = static_cast<double>(shape.batch) * shape.heads_q;
  const double scores = heads * problem.visibility(problem.window).visible_pairs();
  switch (problem.pass) {
    case Pass::forward: return 2 * scores * (shape.hdim_q + shape.hdim_v);
    case Pass::backward:
    case Pass::dqdkdv: return 2 * scores * ((3 * shape.hdim_q) + (2 * shape.hdim_v));
    case Pass::ograd_dot_o: return 2 * heads * shape.seqlen_q * shape.hdim_v;
    case Pass::convert_dq: break;
  }
  return 0;
}

}  // namespace

std::unique_ptr<Problem> plan(Pass pass, const Attributes& attributes) {
  auto problem = std::make_unique<Problem>();
  problem->pass = pass;
  problem->shape = plan_shape(attributes);
  problem->spec = plan_spec(attributes, problem->shape);
  problem->total_q = plan_total(attributes, "total_q", problem->spec.signature.mode, true);
  problem->total_k = plan_total(attributes, "total_k", problem->spec.signature.mode, computes_scores(pass));
  problem->window = plan_window(attributes, problem->spec.algorithm.mask);
  plan_features(attributes, *problem);
  problem->tensors = plan_tensors(*problem, attributes);
  problem->scalars = plan_scalars(*problem);
  problem->initial_scalars = derive_scalars(*problem);
  problem->flops = count_flops(*problem);
  return problem;
}

}  // namespace ck::fmha
