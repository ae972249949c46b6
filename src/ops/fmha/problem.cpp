#include "ops/fmha/problem.hpp"

namespace ck::fmha {

Visibility Problem::visibility(Window current_window) const {
  const MaskKind mask = spec.algorithm.mask;
  const bool starts_top_left = mask == MaskKind::top_left || mask == MaskKind::generic;
  const int offset = starts_top_left ? 0 : shape.seqlen_k - shape.seqlen_q;
  return Visibility::make(shape.seqlen_q, shape.seqlen_k, offset, current_window);
}

Arguments Problem::arguments(const Bindings& bindings) const {
  const auto heads = [&](ck_fmha_tensor slot) {
    const auto& strides = tensors[slot].desc.strides;
    return HeadTensor{bindings.tensor(slot), strides[0], strides[1], strides[2], strides[3]};
  };
  const auto statistic = [&](ck_fmha_tensor slot) {
    const auto& strides = tensors[slot].desc.strides;
    return RowStatistic{bindings.tensor<float>(slot), strides[0], strides[1], strides[2]};
  };
  const Scalars& values = bindings.scalars;
  return {.shape = shape,
          .visibility = visibility(
              {values[CK_FMHA_WINDOW_SIZE_LEFT].integer, values[CK_FMHA_WINDOW_SIZE_RIGHT].integer}),
          .scale = static_cast<float>(values[CK_FMHA_RAW_SCALE].real),
          .scale_log2 = static_cast<float>(values[CK_FMHA_SCALE].real),
          .q = heads(CK_FMHA_Q),
          .k = heads(CK_FMHA_K),
          .v = heads(CK_FMHA_V),
          .o = heads(CK_FMHA_O),
          .d_o = heads(CK_FMHA_DO),
          .dq = heads(CK_FMHA_DQ),
          .dk = heads(CK_FMHA_DK),
          .dv = heads(CK_FMHA_DV),
          .dq_acc = heads(CK_FMHA_DQ_ACC),
          .lse = statistic(CK_FMHA_LSE),
          .d = statistic(CK_FMHA_D)};
}

std::optional<std::string_view> Problem::first_extra_feature() const {
  if (spec.signature.mode == Mode::group) return "mode=group";
  if (spec.algorithm.bias == BiasKind::elementwise) return "bias=elementwise";
  if (spec.algorithm.bias == BiasKind::alibi) return "bias=alibi";
  if (spec.algorithm.has_dropout) return "dropout_p";
  if (softcap > 0) return "softcap";
  if (has_sinks) return "has_sinks";
  if (has_dlse) return "has_dlse";
  if (has_mask_tensor) return "has_mask_tensor";
  return std::nullopt;
}

}  // namespace ck::fmha
