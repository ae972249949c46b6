// A ring of buffers in shared memory that some threads fill and others read. The ring holds only the
// barriers. Its users index their own arrays by the stage that it gives them.
#pragma once

#include <array>
#include <bit>

#include "base/static_ford.hpp"
#include "tile/arch/sm90_sync.cuh"

namespace ck::tile {

template <int Stages>
struct Ring {
  PhaseBarrier filled[Stages];
  PhaseBarrier emptied[Stages];

  CK_DEVICE void init(int readers, int writers = 1) {
    for (int stage = 0; stage < Stages; ++stage) {
      filled[stage].init(writers);
      emptied[stage].init(readers);
    }
  }
};

template <int Stages>
class RingPosition {
 public:
  [[nodiscard]] CK_DEVICE int stage() const { return static_cast<int>(count_ % Stages); }
  [[nodiscard]] CK_DEVICE uint32_t lap() const { return count_ / Stages % 2; }
  CK_DEVICE void advance() {
    // A power of two survives the counter's overflow.
    count_ = (Stages & (Stages - 1)) != 0 && count_ == uint32_t{2 * Stages} - 1 ? 0 : count_ + 1;
  }

 private:
  uint32_t count_ = 0;
};

// Used by each thread that counts as a writer.

template <int Stages>
class RingWriter {
 public:
  CK_DEVICE explicit RingWriter(Ring<Stages>& ring) : ring_(ring) {}

  // Calls start_loads(stage, arrival) once the next stage is free. The loads bring `bytes` in all.
  template <class Function>
  CK_DEVICE void load(uint32_t bytes, Function start_loads) {
    const int stage = claim();
    ring_.filled[stage].arrive_expecting(bytes);
    start_loads(stage, ring_.filled[stage]);
  }

  // The same for a whole warp, which counts as one writer. Its position then stays in a scalar register.
  template <class Function>
  CK_DEVICE void load_as_warp(uint32_t bytes, Function start_loads) {
    const int stage = claim();
    if (!elect_one()) return;
    ring_.filled[stage].arrive_expecting(bytes);
    start_loads(stage, ring_.filled[stage]);
  }

  // Calls store(stage) once the next stage is free.
  template <class Function>
  CK_DEVICE void fill(Function store) {
    const int stage = claim();
    store(stage);
    ring_.filled[stage].arrive();
  }

  // The same for a whole warp, of which one lane writes and then calls follow_up(stage). Returns the stage.
  template <class Store, class FollowUp>
  CK_DEVICE int fill_as_warp(Store store, FollowUp follow_up) {
    const int stage = claim();
    if (elect_one()) {
      store(stage);
      ring_.filled[stage].arrive();
      follow_up(stage);
    }
    sync_warp();
    return stage;
  }

  template <class Value>
  CK_DEVICE void write(Value (&slots)[Stages], const Value& value) {
    fill([&](int stage) { slots[stage] = value; });
  }

 private:
  CK_DEVICE int claim() {
    const int stage = next_.stage();
    ring_.emptied[stage].wait(next_.lap() ^ 1);
    next_.advance();
    return stage;
  }

  Ring<Stages>& ring_;
  RingPosition<Stages> next_;
};

// Holds one stage at a time. A whole warp counts as one reader, unless each thread does.
template <int Stages, bool CountsThreads = false>
class RingReader {
 public:
  CK_DEVICE explicit RingReader(Ring<Stages>& ring) : ring_(ring) {}

  [[nodiscard]] CK_DEVICE int stage() const { return position_.stage(); }

  CK_DEVICE int acquire() {
    ring_.filled[position_.stage()].wait(position_.lap());
    return position_.stage();
  }

  // The stage after the one that is held, which becomes the held one on release.
  CK_DEVICE int await_next() {
    RingReader ahead = *this;
    ahead.position_.advance();
    return ahead.acquire();
  }

  CK_DEVICE void release() {
    if constexpr (!CountsThreads) sync_warp();  // an election alone orders no other lane's reads
    if (CountsThreads || elect_one()) ring_.emptied[position_.stage()].arrive();
    position_.advance();
  }

  // Leaves the held stage for another thread to release.
  CK_DEVICE void pass_on() { position_.advance(); }

 private:
  Ring<Stages>& ring_;
  RingPosition<Stages> position_;
};

// A struct of ints that every lane has read alike, moved to scalar registers.
template <class Ints>
CK_DEVICE Ints uniform_fields(const Ints& ints) {
  auto fields = std::bit_cast<std::array<int, sizeof(Ints) / sizeof(int)>>(ints);
  static_for<sizeof(Ints) / sizeof(int)>([&](int field) { fields[field] = uniform(fields[field]); });
  return std::bit_cast<Ints>(fields);
}

}  // namespace ck::tile
