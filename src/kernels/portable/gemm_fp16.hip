#include "kernels/portable/entries.hpp"
#include "kernels/portable/gemm_kernel.hpp"

namespace ck::portable {

void add_gemm_fp16_entries(std::vector<Entry>& entries) {
  add_gemm_entries_for<tile::fp16>(entries);
  entries.push_back(gemm_entry<tile::fp16, strict_instance>());
}

}  // namespace ck::portable
