#include "kernels/cpu/fmha_kernels.hpp"

namespace ck::cpu {

void register_fmha_kernels(Registry& /*registry*/) {}

}  // namespace ck::cpu
