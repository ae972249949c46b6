// The kernel that writes a list's table from its own arguments.
#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/gemm_arguments.hpp"
#include "kernels/hopper/gemm_instances.hpp"
#include "tile/arch/sm90_copy.cuh"

namespace ck::hopper {
namespace {

template <int Capacity>
__global__ void write_list(const __grid_constant__ ListPiece<Capacity> piece) {
  const uint4 chunk = reinterpret_cast<const uint4*>(&piece.entries[blockIdx.x])[threadIdx.x];
  tile::await_previous_kernel();
  reinterpret_cast<uint4*>(&piece.to[blockIdx.x])[threadIdx.x] = chunk;
  tile::publish_maps();
}

}  // namespace

void add_list_entries(std::vector<Entry>& entries) {
  entries.push_back(
      {std::string(short_piece_kernel), reinterpret_cast<const void*>(write_list<short_piece>)});
  entries.push_back({std::string(long_piece_kernel), reinterpret_cast<const void*>(write_list<long_piece>)});
}

}  // namespace ck::hopper
