#include "kernels/hopper/gemm_list.hpp"

#include <algorithm>
#include <memory>

#include "kernels/hopper/gemm_instances.hpp"

namespace ck::hopper {
namespace {

template <int Capacity>
void write_piece(const Launch& launch, const MappedProduct* from, MappedProduct* to, const GpuQueue& queue) {
  const auto piece = std::make_unique<ListPiece<Capacity>>();
  std::copy_n(from, launch.grid[0], piece->entries);
  piece->to = to;
  queue.launch(launch, *piece);
}

}  // namespace

// One entry more leaves room to align the maps.
ListTable::ListTable(size_t groups, WorkspaceLayout& workspace)
    : table_(workspace.reserve<MappedProduct>(static_cast<int64_t>(groups) + 1)) {
  const bool is_short = groups <= size_t{2} * short_piece;
  const size_t capacity = is_short ? short_piece : long_piece;
  for (size_t first = 0; first < groups; first += capacity) {
    const auto entries = static_cast<uint32_t>(std::min(groups - first, capacity));
    pieces_.push_back({is_short ? short_piece_kernel : long_piece_kernel, {entries, 1, 1}, list_block_size});
  }
}

void ListTable::report(std::vector<Launch>& launches) const {
  launches.insert(launches.end(), pieces_.begin(), pieces_.end());
}

const MappedProduct* ListTable::write(std::span<const MappedProduct> groups, const Bindings& bindings,
                                      const GpuQueue& queue) const {
  auto* table = reinterpret_cast<MappedProduct*>(
      round_up(reinterpret_cast<uintptr_t>(table_.in(bindings.workspace)), alignof(MappedProduct)));
  size_t first = 0;
  for (const Launch& piece : pieces_) {
    const auto write_as =
        piece.kernel == short_piece_kernel ? write_piece<short_piece> : write_piece<long_piece>;
    write_as(piece, &groups[first], table + first, queue);
    first += piece.grid[0];
  }
  return table;
}

}  // namespace ck::hopper
