// Each type has a file, so that they compile side by side.
#include "kernels/hopper/fmha_backward.cuh"

namespace ck::hopper {

void add_bf16_backward_entries(std::vector<Entry>& entries) { add_backward_entries<tile::bf16>(entries); }

}  // namespace ck::hopper
