#include "kernels/hopper/entries.hpp"
#include "kernels/hopper/gemm_block.cuh"

namespace ck::hopper {

template <DataType Type, int Part>
void add_gemm_entries(std::vector<Entry>& entries) {
  using Element = ElementOf<Type>;
  static_for<gemm_tilings.size()>([&]<int Instance>(number<Instance>) {
    if constexpr (Instance % table_parts == Part) {
      entries.push_back({gemm_kernel_name(gemm_job, Type, gemm_tilings[Instance]),
                         reinterpret_cast<const void*>(gemm_tiles<Element, Instance>),
                         sizeof(typename Gemm<Element, Instance>::Shared)});
    }
  });
}

template void add_gemm_entries<DataType::CKPLAN_TYPE, CKPLAN_PART>(std::vector<Entry>& entries);

}  // namespace ck::hopper
