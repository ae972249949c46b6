#pragma once

#include <pthread.h>

#include <mutex>

namespace ck {

// The process's one mutex for everything of the type `Owner`. A fork waits until it is free, since the thread
// that holds it would not exist in the child to release it.
template <class Owner>
std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  const auto unlock = [] { mutex.unlock(); };
  [[maybe_unused]] static const int registered = pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  return mutex;
}

}  // namespace ck
