#include "kernels/portable/entries.hpp"
#include "kernels/portable/gemm_kernel.hpp"

namespace ck::portable {

void add_gemm_bf16_entries(std::vector<Entry>& entries) { add_gemm_entries_for<tile::bf16>(entries); }

}  // namespace ck::portable
