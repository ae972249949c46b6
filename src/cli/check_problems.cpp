#include "cli/check_problems.hpp"

#include <array>
#include <stdexcept>
#include <utility>

namespace ckplan::cli {
namespace {

// The head dimensions of the kernels, less `padding`.
ProblemSizes in_every_width(const Settings& problem, int padding) {
  ProblemSizes sizes;
  for (const auto& [q, v] : {std::pair{256, 256}, {192, 128}, {128, 128}, {96, 96}, {64, 64}, {32, 32}}) {
    Settings& settings = sizes.emplace_back(problem);
    settings.push_back("hdim_q=" + std::to_string(q - padding));
    settings.push_back("hdim_v=" + std::to_string(v - padding));
  }
  return sizes;
}

}  // namespace

std::vector<ProblemSizes> problems_for(const std::string& op) {
  if (!op.starts_with("fmha_")) throw std::logic_error("check has no problems for " + op);
  return {
      // Whole tiles.
      in_every_width({"batch=1", "nhead_q=2", "seqlen_q=256", "seqlen_k=256"}, 0),
      // Ragged tiles on a diagonal, grouped heads, and queries that see no key.
      in_every_width(
          {"batch=2", "nhead_q=2", "nhead_k=1", "seqlen_q=161", "seqlen_k=139", "mask=bottom_right"}, 8),
      // A window that skips tiles, and rows too odd for wide loads.
      in_every_width({"batch=1", "nhead_q=1", "seqlen_q=200", "seqlen_k=333", "mask=generic",
                      "window_left=40", "window_right=25"},
                     3),
      // Features, for the kernels that have them.
      in_every_width({"batch=1", "nhead_q=4", "nhead_k=2", "seqlen_q=150", "seqlen_k=200", "bias=elementwise",
                      "has_bias_grad=1", "has_mask_tensor=1", "softcap=5", "has_sinks=1", "has_dlse=1",
                      "dropout_p=0.25"},
                     0),
  };
}

std::vector<std::string> ops_before(const std::string& op) {
  if (op == "fmha_bwd") return {"fmha_fwd"};
  if (op == "fmha_bwd_dqdkdv") return {"fmha_fwd", "fmha_bwd_ograd_dot_o"};
  return {};
}

}  // namespace ckplan::cli
