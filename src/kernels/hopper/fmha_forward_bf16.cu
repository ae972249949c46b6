// Each type has a file, so that they compile side by side.
#include "kernels/hopper/fmha_forward.cuh"

namespace ck::hopper {

void add_bf16_forward_entries(std::vector<Entry>& entries) { add_forward_entries<tile::bf16>(entries); }

}  // namespace ck::hopper
