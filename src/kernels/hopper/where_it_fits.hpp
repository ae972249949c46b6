#pragma once

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "dispatch/kernel.hpp"

namespace ck::hopper {

// For a schedule whose blocks must run side by side. A stream may have only some of the multiprocessors, as
// in a green context. The device then refuses it before any output is written, and the other does the work.
class WhereItFits final : public Schedule {
 public:
  WhereItFits(std::unique_ptr<Schedule> preferred, std::unique_ptr<Schedule> otherwise)
      : preferred_(std::move(preferred)), otherwise_(std::move(otherwise)) {
    launches = preferred_->launches;
    workspace_bytes = std::max(preferred_->workspace_bytes, otherwise_->workspace_bytes);
  }

  void run(const Bindings& bindings, Device& device, void* stream) const override {
    try {
      preferred_->run(bindings, device, stream);
    } catch (const Error& error) {
      if (error.status() != CK_ERROR_UNSUPPORTED) throw;
      otherwise_->run(bindings, device, stream);
    }
  }

 private:
  std::unique_ptr<Schedule> preferred_;
  std::unique_ptr<Schedule> otherwise_;
};

// schedule_of(plan), or that of without_clusters(plan) where clusters have no room. Pairs always have.
template <class Plan, class ScheduleOf, class WithoutClusters>
std::unique_ptr<Schedule> where_clusters_fit(const Plan& plan, ScheduleOf schedule_of,
                                             WithoutClusters without_clusters) {
  std::unique_ptr<Schedule> preferred = schedule_of(plan);
  if (preferred->launches.empty() || preferred->launches.front().cluster_size <= 2) return preferred;
  return std::make_unique<WhereItFits>(std::move(preferred), schedule_of(without_clusters(plan)));
}

}  // namespace ck::hopper
