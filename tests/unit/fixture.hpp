#pragma once

#include <string>

#include "api/plan.hpp"
#include "base/error.hpp"
#include "support/attribute_list.hpp"
#include "support/refusal.hpp"

namespace ck::test {

template <class Action>
Outcome outcome_of(Action action) {
  try {
    action();
    return {};
  } catch (const Error& error) {
    return {error.status(), error.what()};
  }
}

// All sizes differ, so that a mix-up shows.
inline Plan make_plan(const std::string& changes = "", const char* op = "fmha_bwd_dqdkdv",
                      const char* device = "hip:gfx942") {
  const std::string base = "dtype=fp16 batch=5 nhead_q=6 seqlen_q=100 seqlen_k=200 hdim_q=64 ";
  return {op, device, AttributeList(base + changes).attributes()};
}

inline Outcome try_plan(const std::string& changes, const char* op = "fmha_bwd_dqdkdv",
                        const char* device = "hip:gfx942") {
  return outcome_of([&] { make_plan(changes, op, device); });
}

}  // namespace ck::test
