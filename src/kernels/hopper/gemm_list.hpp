#pragma once

#include <span>
#include <vector>

#include "base/problem.hpp"
#include "base/workspace.hpp"
#include "kernels/hopper/gemm_arguments.hpp"
#include "kernels/hopper/gpu_queue.hpp"

namespace ck::hopper {

// A list's maps in the workspace. They get there by value, since a copy from host memory would race with the
// next execution. They are five times the portable table's size, so the launches are larger and overlap.
class ListTable {
 public:
  ListTable(size_t groups, WorkspaceLayout& workspace);

  void report(std::vector<Launch>& launches) const;

  // Gives the table's address on the device.
  [[nodiscard]] const MappedProduct* write(std::span<const MappedProduct> groups, const Bindings& bindings,
                                           const GpuQueue& queue) const;

 private:
  WorkspaceLayout::Part<MappedProduct> table_;
  std::vector<Launch> pieces_;
};

}  // namespace ck::hopper
