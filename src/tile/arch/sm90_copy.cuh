// Hopper's copy engine (TMA), and moves of matrix fragments between registers and shared memory.
#pragma once

#include "tile/arch/sm90_sync.cuh"
#include "tile/tensor_map.hpp"

namespace ck::tile {

// Where a box starts in a tensor map, fastest axis first.
struct BoxOrigin {
  int column;
  int row;
  int head;
  int batch;
};

CK_DEVICE void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

CK_DEVICE void load_box(uint32_t to, const TensorMap& map, BoxOrigin at, PhaseBarrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(at.column), "r"(at.row), "r"(at.head), "r"(at.batch), "r"(arrival.address())
      : "memory");
}

// Into the L2 cache.
CK_DEVICE void prefetch_box(const TensorMap& map, BoxOrigin at) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map),
               "r"(at.column), "r"(at.row), "r"(at.head), "r"(at.batch));
}

CK_DEVICE void prefetch_bytes(const void* data, uint32_t bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(data), "r"(bytes));
}

CK_DEVICE void store_box(const TensorMap& map, BoxOrigin at, uint32_t from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(&map),
      "r"(at.column), "r"(at.row), "r"(at.head), "r"(at.batch), "r"(from)
      : "memory");
}

// Atomically, element by element.
CK_DEVICE void add_floats(float* to, uint32_t from, uint32_t bytes) {
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" ::"l"(to),
               "r"(from), "r"(bytes)
               : "memory");
}

// Closes a batch of this thread's stores and additions.
CK_DEVICE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns once its batches have read their shared memory.
CK_DEVICE void await_store_reads() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

// Returns once its batches have reached global memory.
CK_DEVICE void await_stores() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

// Like load_fragment, with each 8 x 8 quarter transposed.
CK_DEVICE void load_transposed_quarters(uint32_t* pairs, uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(address)
               : "memory");
}

// The reverse of load_fragment.
CK_DEVICE void store_fragment(uint32_t address, const uint32_t* pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

CK_DEVICE float2 load_shared_pair(uint32_t address) {
  float2 pair;
  asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(pair.x), "=f"(pair.y) : "r"(address) : "memory");
  return pair;
}

CK_DEVICE void store_shared_pair(uint32_t address, float low, float high) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(low), "f"(high) : "memory");
}

}  // namespace ck::tile
