// Clusters: blocks that run side by side and reach each other's shared memory. A launch without clusters
// has clusters of one block.
#pragma once

#include "tile/arch/sm90_sync.cuh"

namespace ck::tile {

CK_DEVICE int cluster_size() { return static_cast<int>(__clusterSizeInBlocks()); }
CK_DEVICE int cluster_rank() { return static_cast<int>(__clusterRelativeBlockRank()); }
CK_DEVICE int cluster_index() { return static_cast<int>(__clusterIdx().x); }

CK_DEVICE void arrive_in_cluster() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
CK_DEVICE void await_cluster_arrivals() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

// Returns once all threads of the cluster have come here.
CK_DEVICE void await_cluster() {
  arrive_in_cluster();
  await_cluster_arrivals();
}

// The same, and they then see each other's writes.
CK_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

// Shows those that it has initialised to all that wait for this thread's next arrival in the cluster.
CK_DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// A block's own shared address, as it is in the block of this rank.
CK_DEVICE uint32_t address_in_block(uint32_t address, int rank) {
  uint32_t remote = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

CK_DEVICE void store_pair_in_cluster(uint32_t address, float low, float high) {
  asm volatile("st.shared::cluster.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(low), "f"(high) : "memory");
}

// A barrier of the whole block, for warps that come from different places in the code.
CK_DEVICE void sync_block_from_anywhere() { asm volatile("barrier.sync 0;" ::: "memory"); }

// Returns once all blocks of the cluster have initialised their barriers. Each warp calls it, from any place.
CK_DEVICE void await_barriers(int blocks) {
  sync_block_from_anywhere();
  if (blocks == 1) return;
  publish_barriers();
  await_cluster();
}

CK_DEVICE void arrive_in_block_if(bool condition, PhaseBarrier& barrier, int rank) {
  asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0];}" ::"r"(
                   address_in_block(barrier.address(), rank)),
               "r"(condition ? 1 : 0)
               : "memory");
}

// Writes to another block's `slot`, whose `arrival` counts the four bytes.
CK_DEVICE void send_to_block(int rank, int& slot, int value, PhaseBarrier& arrival) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(
                   address_in_block(shared_address(&slot), rank)),
               "r"(value), "r"(address_in_block(arrival.address(), rank))
               : "memory");
}

// The same for four floats. Both addresses come from address_in_block().
CK_DEVICE void send_four(uint32_t address, const float* values, uint32_t arrival) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          address),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(arrival)
      : "memory");
}

CK_DEVICE void send_four_to_block(int rank, uint32_t address, const float* values, PhaseBarrier& arrival) {
  send_four(address_in_block(address, rank), values, address_in_block(arrival.address(), rank));
}

// The same for a whole object, by the copy engine.
template <class Object>
CK_DEVICE void copy_to_block(int rank, Object& to, const Object& from, PhaseBarrier& arrival) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          address_in_block(shared_address(&to), rank)),
      "r"(shared_address(&from)), "n"(sizeof(Object)), "r"(address_in_block(arrival.address(), rank))
      : "memory");
}

}  // namespace ck::tile
