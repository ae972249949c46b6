#include "dispatch/kernel_key.hpp"

#include <fmt/format.h>

namespace ck {
namespace {

// A dot inside a field would let two keys read alike.
std::string escaped(const std::string& field) {
  std::string text;
  for (const char letter : field) {
    if (letter == '.' || letter == '\\') text += '\\';
    text += letter;
  }
  return text;
}

std::string encoded(Extent3 extent) { return fmt::format("{}x{}x{}", extent.m, extent.n, extent.k); }

}  // namespace

std::string KernelKey::encode_identifier() const {
  return fmt::format("{}.{}.{}.{}.{}.s{}_{}_{}_{}_{}", escaped(signature.op), escaped(signature.types),
                     escaped(signature.layouts), escaped(signature.epilogue), escaped(architecture),
                     algorithm.stages, encoded(algorithm.tile_shape), encoded(algorithm.wave_shape),
                     encoded(algorithm.warp_tile_shape), algorithm.is_persistent ? "pers" : "nopers");
}

}  // namespace ck
