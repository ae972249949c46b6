#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

namespace ckplan::cli {

// A line on a terminal that is gone when the work is done.
class Progress {
 public:
  ~Progress() { show(""); }

  void show(const std::string& text) const noexcept {
    if (is_terminal_) std::fprintf(stderr, "\r\x1b[K%s", text.c_str());
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace ckplan::cli
