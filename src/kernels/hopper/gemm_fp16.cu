// Each type has a file, so that they compile side by side.
#include "kernels/hopper/gemm_block.cuh"

namespace ck::hopper {

void add_fp16_gemm_entries(std::vector<Entry>& entries) { add_gemm_entries<tile::fp16>(entries); }

}  // namespace ck::hopper
