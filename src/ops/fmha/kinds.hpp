// The choices among attention's attributes. Each enum's values are the positions of its words.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ck::fmha {

enum class Mode : uint8_t { batch, group };
enum class BiasKind : uint8_t { none, elementwise, alibi };
enum class MaskKind : uint8_t { none, top_left, bottom_right, generic };  // the values of MASK_TYPE

inline constexpr std::array<std::string_view, 2> mode_names{"batch", "group"};
inline constexpr std::array<std::string_view, 3> bias_names{"none", "elementwise", "alibi"};
inline constexpr std::array<std::string_view, 4> mask_names{"none", "top_left", "bottom_right", "generic"};

// Query i's window, and its ALiBi distances, are measured from key i + this.
constexpr int diagonal_offset(MaskKind mask, int queries, int keys) {
  return mask == MaskKind::top_left || mask == MaskKind::generic ? 0 : keys - queries;
}

}  // namespace ck::fmha
