#include "kernels/portable/gemm_table.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/portable/enqueue.hpp"
#include "kernels/portable/gemm_instances.hpp"
#include "kernels/portable/gemm_work.hpp"

namespace ck::portable {
namespace {

constexpr size_t piece_bytes = sizeof(TablePiece::words);
constexpr Launch piece_launch{.kernel = table_entry, .block_size = TablePiece::threads};

}  // namespace

std::vector<Launch> table_launches(size_t bytes) { return {ceil_div(bytes, piece_bytes), piece_launch}; }

void write_by_value(std::span<const std::byte> table, void* to, Device& device, void* stream) {
  TablePiece piece{.to = static_cast<uint32_t*>(to)};
  for (size_t first = 0; first < table.size(); first += piece_bytes) {
    const size_t bytes = std::min(piece_bytes, table.size() - first);
    std::memcpy(piece.words, &table[first], bytes);
    piece.word_count = static_cast<int>(bytes / sizeof(uint32_t));
    enqueue(piece_launch, piece, device, stream);
    piece.to += piece.word_count;
  }
}

}  // namespace ck::portable
