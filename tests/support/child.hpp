#pragma once

#include <sys/wait.h>
#include <unistd.h>

namespace ck::test {

// Whether `check` returns, in a process of its own. What the library does only once is then still undone
// here. An exception ends the child, which would otherwise go on with its parent's tests.
bool holds_in_a_child(auto check) noexcept {  // NOLINT(bugprone-exception-escape)
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // a hang ends as a failure
    check();
    _exit(0);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace ck::test
