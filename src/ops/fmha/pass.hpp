// The five attention ops.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ck::fmha {

enum class Pass : uint8_t { forward, backward, ograd_dot_o, dqdkdv, convert_dq };

inline constexpr std::array<std::string_view, 5> op_names{"fmha_fwd", "fmha_bwd", "fmha_bwd_ograd_dot_o",
                                                          "fmha_bwd_dqdkdv", "fmha_bwd_convert_dq"};

constexpr std::string_view name_of(Pass pass) { return op_names[static_cast<size_t>(pass)]; }

// Whether the pass forms Q K^T. The other two stages only go over the rows of queries.
constexpr bool computes_scores(Pass pass) { return pass != Pass::ograd_dot_o && pass != Pass::convert_dq; }

}  // namespace ck::fmha
