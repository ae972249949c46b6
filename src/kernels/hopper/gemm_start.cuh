// How the warps of a GEMM block learn that its barriers are initialised. Each role gets ready meanwhile, and
// then waits until the dealers of the cluster have done that, and for no other role to be ready.
#pragma once

#include "tile/arch/sm90_cluster.cuh"

namespace ck::hopper {

struct StartingGate {
  int barrier;
  int warps;  // that wait at it

  CK_DEVICE void open() const { tile::named_barrier_arrive(barrier, threads()); }

  CK_DEVICE void pass(int team_size) const {
    tile::named_barrier_wait(barrier, threads());
    if (team_size > 1) tile::await_cluster_arrivals();
  }

 private:
  [[nodiscard]] CK_DEVICE int threads() const { return (warps + 1) * tile::warp_size; }
};

}  // namespace ck::hopper
