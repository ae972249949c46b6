#pragma once

#include <vector>

#include "backends/gpu_device.hpp"
#include "base/workspace.hpp"
#include "dispatch/launch.hpp"
#include "ops/fmha/problem.hpp"

namespace ck::portable {

// The launches that end an execution on any GPU, whichever family has the main kernel. They write what that
// kernel leaves out: zeros in the gaps of group mode, RANDVAL, DBIAS and DSINKS.
class SidePasses {
 public:
  // It reserves the sums of DBIAS, unless the family has its own and rounds them too. They have its shape,
  // but may be asked to be longer where it is summed, keys apart, and are then folded in one order.
  SidePasses(const fmha::Problem& problem, const Target& target, WorkspaceLayout& workspace,
             bool leaves_dbias = false, const fmha::ScoreShape& least_sums = {});

  void report(std::vector<Launch>& launches) const;

  // In fp32, dense, and null without a DBIAS. The main kernel adds to them.
  [[nodiscard]] fmha::ScoreTensor dbias_sums(const Bindings& bindings) const;

  // For a schedule that doesn't clear the sums in another way.
  void report_clearing(std::vector<Launch>& launches) const;
  void clear_dbias_sums(const Bindings& bindings, Device& device, void* stream) const;

  // `row_dots` is D, for DSINKS. Like LSE, it is indexed in group mode by the position in the packed tensor.
  void run(const Bindings& bindings, const fmha::RowStatistic& row_dots, Device& device, void* stream) const;

 private:
  struct Fold {
    Launch launch;
    fmha::ScoreShape left;
    int axis;
  };

  const fmha::Problem& problem_;
  GpuDevice::Start start_;
  fmha::ScoreShape sums_shape_{};
  WorkspaceLayout::Part<float> dbias_sums_;
  // A launch that the problem doesn't need has an empty grid.
  Launch clear_sums_;
  Launch clear_gaps_;
  Launch randval_;
  std::vector<Fold> folds_;
  Launch round_dbias_;
  int sink_parts_;
  WorkspaceLayout::Part<float> sink_part_sums_;
  Launch sink_gradient_;
  Launch sum_sink_parts_;
};

}  // namespace ck::portable
