#include "kernels/portable/entries.hpp"
#include "kernels/portable/gemm_kernel.hpp"

namespace ck::portable {

void add_gemm_fp32_entries(std::vector<Entry>& entries) { add_gemm_entries_for<float>(entries); }

}  // namespace ck::portable
