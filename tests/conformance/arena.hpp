// Device memory in which every byte that an op must leave alone is watched.
#pragma once

#include <ckplan/ckplan.hpp>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "conformance/element_type.hpp"
#include "conformance/host_tensor.hpp"

namespace ck::test {

inline constexpr int64_t guard_bytes = 1024;
inline constexpr std::byte poison{0xff};  // repeated, it is NaN in every type

// One allocation that only grows, since allocating on a GPU takes longer than most tests.
class DevicePool {
 public:
  explicit DevicePool(std::string device) : device_(std::move(device)) {}

  // Ends what earlier calls gave.
  std::byte* take(int64_t bytes);
  void copy(void* to, const void* from, int64_t bytes) const;

 private:
  std::string device_;
  std::optional<ckplan::Buffer> buffer_;
};

// Where a tensor lies in an arena.
struct View {
  ElementType type = ElementType::fp32;
  Axes shape{};
  Axes strides{};      // in elements; ignored for the far axis
  int64_t origin = 0;  // in bytes, of the element at index 0
};

// Spreads one axis of every tensor over gigabytes: index i lies in slab i. Only the slabs are ever touched.
struct Spread {
  Axis far_axis = batch_axis;
  int64_t slabs = 1;
  int64_t pitch = 0;  // bytes from one slab to the next

  // The last index lies over 2^31 elements of any type from the first.
  static Spread past_32_bits(Axis axis, int64_t slabs);
};

// Puts a view behind the `bytes` taken so far, and adds it and a guard band to them. Its pointer is no better
// aligned than it has to be. `stored_shape` is what must fit there.
View place_after(int64_t& bytes, View view, const Axes& stored_shape, int64_t alignment);

// The key of the view whose pointer is nearest to an offset, and the offset from that pointer.
template <class Views>
auto nearest_view(const Views& views, int64_t offset) {
  const auto distance = [&](const auto& entry) { return std::abs(offset - entry.second.origin); };
  const auto& [key, view] = *std::ranges::min_element(views, {}, distance);
  return std::pair{key, offset - view.origin};
}

// The tensors of one problem. The host keeps an image of what the device should hold, which starts as poison.
class Arena {
 public:
  Arena(DevicePool& pool, int64_t slab_bytes, std::optional<Spread> spread = {});

  [[nodiscard]] void* pointer(const View& view) const { return device_ + view.origin; }
  [[nodiscard]] Axes device_strides(const View& view) const { return strides(view, pitch()); }

  template <class Real>
  void write(const View& view, const HostTensor<Real>& values) {
    for_each_element(view, [&](const Axes& row) {
      return [&, channels = values.row(row)](int64_t channel, int64_t offset) {
        store(view.type, channels[channel], &image_[offset]);
      };
    });
  }
  void fill(const View& view, float value);

  void upload() const;
  void download();

  // An output, from the last download. Its bytes go into the image, so they count as rightly changed.
  HostTensor<float> accept(const View& view);

  // The offset in its slab of the first byte that came back changed and was not accepted.
  [[nodiscard]] std::optional<int64_t> first_stray_write() const;

 private:
  [[nodiscard]] int64_t slabs() const { return spread_ ? spread_->slabs : 1; }
  [[nodiscard]] int64_t pitch() const { return spread_ ? spread_->pitch : slab_bytes_; }
  [[nodiscard]] Axes strides(const View& view, int64_t slab_pitch) const;

  // Calls visit_row(row)(channel, offset in the image).
  template <class VisitRow>
  void for_each_element(const View& view, VisitRow visit_row) const {
    const Axes step = strides(view, slab_bytes_);
    const int64_t bytes = traits_of(view.type).bytes;
    for_each_row(view.shape, [&](const Axes& row) {
      const int64_t first = (row[0] * step[0]) + (row[1] * step[1]) + (row[2] * step[2]);
      const auto visit = visit_row(row);
      for (int64_t channel = 0; channel < view.shape[3]; ++channel) {
        visit(channel, view.origin + ((first + (channel * step[3])) * bytes));
      }
    });
  }

  DevicePool& pool_;
  int64_t slab_bytes_;
  std::optional<Spread> spread_;
  std::byte* device_;
  std::vector<std::byte> image_;
  std::vector<std::byte> downloaded_;
};

// Exactly `bytes` of poison between guard bands, and no better aligned than a workspace has to be.
class GuardedWorkspace {
 public:
  GuardedWorkspace(DevicePool& pool, int64_t bytes);

  [[nodiscard]] std::byte* data() const { return start_ + band_bytes; }
  [[nodiscard]] bool guards_are_intact() const;

 private:
  static constexpr int64_t band_bytes = guard_bytes + 16;

  DevicePool& pool_;
  int64_t bytes_;
  std::byte* start_;
};

}  // namespace ck::test
