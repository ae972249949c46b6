// Each type has a file, so that they compile side by side.
#include "kernels/hopper/fmha_forward.cuh"

namespace ck::hopper {

void add_fp16_forward_entries(std::vector<Entry>& entries) { add_forward_entries<tile::fp16>(entries); }

}  // namespace ck::hopper
