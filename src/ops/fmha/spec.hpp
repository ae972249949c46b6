// What an attention kernel is compiled for. Kernel tables and the planner both go through make_spec.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/data_type.hpp"
#include "base/message.hpp"
#include "ops/fmha/kinds.hpp"

namespace ck::fmha {

struct HeadDims {
  int q;
  int v;
  bool operator==(const HeadDims&) const = default;
};

// From the smallest to the largest.
inline constexpr std::array<HeadDims, 6> instance_head_dims{
    {{32, 32}, {64, 64}, {96, 96}, {128, 128}, {192, 128}, {256, 256}}};
inline constexpr int max_head_dim = instance_head_dims.back().q;

struct Signature {
  DataType dtype = DataType::fp16;
  int hdim_q = 0;
  int hdim_v = 0;
  Mode mode = Mode::batch;
};

struct Algorithm {
  BiasKind bias = BiasKind::none;
  bool has_bias_grad = false;
  MaskKind mask = MaskKind::none;
  bool has_dropout = false;
  bool is_deterministic = false;
  // Which real head dimensions fit: 0 only the instance's, 8 any multiple of 8, 1 any size.
  int pad_hdim_q = 0;
  int pad_hdim_v = 0;
  int block_per_cu = -1;
};

struct Config {
  Signature signature{};
  Algorithm algorithm{};
};

struct Spec {
  Signature signature;
  Algorithm algorithm;  // with block_per_cu resolved
  // The portable backward kernel's geometry: threads and keys per block.
  int block_size = 0;
  int block_n0 = 0;
};

constexpr void check_pad(std::string_view name, int pad) {
  if (pad != 0 && pad != 1 && pad != 8) {
    reject("{} is {}, but must be 0 (exact), 8 (any multiple of 8) or 1 (any size)", name, pad);
  }
}

// A bad config throws, so where it is a constant it doesn't compile.
constexpr Spec make_spec(const Config& config) {
  const Signature& signature = config.signature;
  Algorithm algorithm = config.algorithm;
  if (signature.dtype != DataType::fp16 && signature.dtype != DataType::bf16 &&
      signature.dtype != DataType::fp32) {
    reject("dtype is {}, but must be fp16, bf16 or fp32", name_of(signature.dtype));
  }
  if (std::ranges::count(instance_head_dims, HeadDims{signature.hdim_q, signature.hdim_v}) == 0) {
    reject("no instance has hdim_q {} with hdim_v {}: both are 32, 64, 96, 128 or 256, or 192 goes with 128",
           signature.hdim_q, signature.hdim_v);
  }
  check_pad("pad_hdim_q", algorithm.pad_hdim_q);
  check_pad("pad_hdim_v", algorithm.pad_hdim_v);
  if (signature.mode == Mode::group && algorithm.pad_hdim_q == 0 && algorithm.pad_hdim_v == 0) {
    reject("group mode needs pad_hdim_q or pad_hdim_v to be 8 or 1, but both are 0");
  }
  if (algorithm.has_bias_grad && algorithm.bias != BiasKind::elementwise) {
    reject("has_bias_grad needs bias=elementwise, but bias is {}",
           bias_names[static_cast<size_t>(algorithm.bias)]);
  }
  if (algorithm.block_per_cu == -1) algorithm.block_per_cu = 1;
  if (algorithm.block_per_cu < 1) {
    reject("block_per_cu is {}, but must be positive, or -1 for the default", algorithm.block_per_cu);
  }
  return {.signature = signature,
          .algorithm = algorithm,
          .block_size = 256,
          .block_n0 = signature.hdim_q > 128 ? 64 : 128};
}

}  // namespace ck::fmha
