// CHECK_THAT(outcome, is_refusal(status, {"words", "that the message must hold"}))
#pragma once

#include <ckplan/ckplan.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace ck::test {

struct Outcome {
  ck_status status = CK_OK;
  std::string message;

  friend std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
    return out << "status " << outcome.status << " (" << outcome.message << ")";
  }
};

using Words = std::vector<std::string>;

class RefusalMatcher final : public Catch::Matchers::MatcherBase<Outcome> {
 public:
  RefusalMatcher(ck_status status, Words words) : status_(status), words_(std::move(words)) {}

  bool match(const Outcome& outcome) const override {
    const auto is_said = [&](const std::string& word) {
      return outcome.message.find(word) != std::string::npos;
    };
    return outcome.status == status_ && std::ranges::all_of(words_, is_said);
  }

 protected:
  std::string describe() const override {
    return "has status " + std::to_string(status_) + " and says " + Catch::Detail::stringify(words_);
  }

 private:
  ck_status status_;
  Words words_;
};

inline RefusalMatcher is_refusal(ck_status status, Words words) { return {status, std::move(words)}; }
inline RefusalMatcher is_invalid(Words words) { return {CK_ERROR_INVALID_ARGUMENT, std::move(words)}; }

}  // namespace ck::test
