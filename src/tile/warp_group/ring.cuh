// A ring of buffers in shared memory that one thread fills and others read. The ring holds only the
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

  CK_DEVICE void init(int readers) {
    for (int stage = 0; stage < Stages; ++stage) {
      filled[stage].init(1);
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

// Used by one thread.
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

  template <class Value>
  CK_DEVICE void write(Value (&slots)[Stages], const Value& value) {
    const int stage = claim();
    slots[stage] = value;
    ring_.filled[stage].arrive();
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

// Used by a whole warp or by one thread, which holds one stage at a time.
template <int Stages, bool IsOneThread = false>
class RingReader {
 public:
  CK_DEVICE explicit RingReader(Ring<Stages>& ring) : ring_(ring) {}

  CK_DEVICE int acquire() {
    ring_.filled[position_.stage()].wait(position_.lap());
    return position_.stage();
  }

  CK_DEVICE void release() {
    if (IsOneThread || elect_one()) ring_.emptied[position_.stage()].arrive();
    position_.advance();
  }

  // Copies the next value out, and releases its stage.
  template <class Value>
  CK_DEVICE Value take(const Value (&slots)[Stages]) {
    const Value value = slots[acquire()];
    if constexpr (!IsOneThread) sync_warp();
    release();
    return value;
  }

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
