// For test programs that can't use Catch2, since they fork, fail allocations or run under a fuzzer.
#pragma once

#include <ckplan/ckplan.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <source_location>
#include <string>

namespace ck::test {

inline void require(bool holds, const char* what,
                    std::source_location place = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: expected %s\nThe last error: %s\n", place.file_name(), place.line(), what,
               ck_last_error());
  std::abort();
}

inline void require_ok(ck_status status, std::source_location place = std::source_location::current()) {
  require(status == CK_OK, "CK_OK", place);
}

inline void require_refusal(ck_status status, std::initializer_list<std::string> words,
                            std::source_location place = std::source_location::current()) {
  require(status == CK_ERROR_INVALID_ARGUMENT, "CK_ERROR_INVALID_ARGUMENT", place);
  for (const std::string& word : words)
    require(std::strstr(ck_last_error(), word.c_str()) != nullptr, word.c_str(), place);
}

}  // namespace ck::test
