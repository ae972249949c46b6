#pragma once

#include <memory>
#include <tuple>
#include <type_traits>

#include "backends/device.hpp"

namespace ck {

// Times work on a GPU's own clock, between two events, with a cold cache. The GPU is the thread's current one
// for as long as the stopwatch lives.
template <class Runtime>
class EventStopwatch final : public Stopwatch {
 public:
  EventStopwatch(Runtime::Context& context, Runtime::Stream stream)
      : scope_(context.enter()), stream_(stream) {
    void* data = nullptr;
    Runtime::check(Runtime::allocate(&data, flush_bytes), "allocating the memory that flushes the cache");
    flushed_.reset(data);
  }

  double microseconds(const std::function<void()>& enqueue) override {
    Runtime::check(Runtime::fill(flushed_.get(), 0, flush_bytes, stream_), "flushing the cache");
    Runtime::check(Runtime::record_event(start_.get(), stream_), "recording an event");
    enqueue();
    Runtime::check(Runtime::record_event(end_.get(), stream_), "recording an event");
    Runtime::check(Runtime::synchronize(stream_), "waiting for the stream");
    float milliseconds = 0;
    Runtime::check(Runtime::time_between(&milliseconds, start_.get(), end_.get()), "reading the time");
    return 1e3 * milliseconds;
  }

 private:
  // Filling this much also keeps the GPU busy while the host enqueues the work, so its launches run without
  // gaps.
  static constexpr size_t flush_bytes = size_t{256} << 20;

  // These can fail only in a broken context, which the next call reports.
  struct Release {
    void operator()(void* data) const { std::ignore = Runtime::free(data); }
    void operator()(Runtime::Event event) const { std::ignore = Runtime::destroy_event(event); }
  };
  using Event = std::unique_ptr<std::remove_pointer_t<typename Runtime::Event>, Release>;

  static Event make_event() {
    typename Runtime::Event event = nullptr;
    Runtime::check(Runtime::create_event(&event), "creating an event");
    return Event(event);
  }

  Runtime::Scope scope_;
  Runtime::Stream stream_;
  Event start_ = make_event();
  Event end_ = make_event();
  std::unique_ptr<void, Release> flushed_;
};

}  // namespace ck
