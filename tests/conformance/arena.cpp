#include "conformance/arena.hpp"

#include <cstring>
#include <utility>

namespace ck::test {
namespace {

int64_t aligned(int64_t bytes) {
  constexpr int64_t allocation_alignment = 256;
  return (bytes + allocation_alignment - 1) / allocation_alignment * allocation_alignment;
}

}  // namespace

Spread Spread::past_32_bits(Axis axis, int64_t slabs) {
  constexpr int64_t reach_bytes = (int64_t{1} << 31) * sizeof(float);
  return {.far_axis = axis, .slabs = slabs, .pitch = aligned((reach_bytes / (slabs - 1)) + 1)};
}

View place_after(int64_t& bytes, View view, const Axes& stored_shape, int64_t alignment) {
  const int64_t element_bytes = traits_of(view.type).bytes;
  int64_t below = 0;
  int64_t above = element_bytes;
  for (size_t axis = 0; axis < stored_shape.size(); ++axis) {
    const int64_t reach = view.strides[axis] * std::max<int64_t>(stored_shape[axis] - 1, 0) * element_bytes;
    (reach < 0 ? below : above) += std::abs(reach);
  }
  view.origin = aligned(bytes + below) + std::max(alignment, element_bytes);
  bytes = aligned(view.origin + above + guard_bytes);
  return view;
}

std::byte* DevicePool::take(int64_t bytes) {
  constexpr int64_t smallest = 16 << 20;
  if (!buffer_ || std::cmp_less(buffer_->size(), bytes)) buffer_.emplace(device_, std::max(bytes, smallest));
  return static_cast<std::byte*>(buffer_->data());
}

void DevicePool::copy(void* to, const void* from, int64_t bytes) const {
  ckplan::check(ck_copy(device_.c_str(), to, from, bytes, nullptr));
}

Arena::Arena(DevicePool& pool, int64_t slab_bytes, std::optional<Spread> spread)
    : pool_(pool),
      slab_bytes_(slab_bytes),
      spread_(spread),
      device_(pool.take(((slabs() - 1) * pitch()) + slab_bytes)),
      image_(slabs() * slab_bytes, poison),
      downloaded_(image_.size()) {}

Axes Arena::strides(const View& view, int64_t slab_pitch) const {
  Axes result = view.strides;
  if (spread_) result[spread_->far_axis] = slab_pitch / traits_of(view.type).bytes;
  return result;
}

void Arena::fill(const View& view, float value) {
  write(view, HostTensor<float>({1, view.shape[1], view.shape[2], view.shape[3]}, value));
}

void Arena::upload() const {
  for (int64_t slab = 0; slab < slabs(); ++slab) {
    pool_.copy(device_ + (slab * pitch()), &image_[slab * slab_bytes_], slab_bytes_);
  }
}

void Arena::download() {
  for (int64_t slab = 0; slab < slabs(); ++slab) {
    pool_.copy(&downloaded_[slab * slab_bytes_], device_ + (slab * pitch()), slab_bytes_);
  }
}

HostTensor<float> Arena::accept(const View& view) {
  HostTensor<float> result(view.shape);
  const int64_t bytes = traits_of(view.type).bytes;
  for_each_element(view, [&](const Axes& row) {
    return [&, channels = result.row(row)](int64_t channel, int64_t offset) {
      channels[channel] = load(view.type, &downloaded_[offset]);
      std::memcpy(&image_[offset], &downloaded_[offset], bytes);
    };
  });
  return result;
}

std::optional<int64_t> Arena::first_stray_write() const {
  if (std::memcmp(image_.data(), downloaded_.data(), image_.size()) == 0) return std::nullopt;
  return (std::ranges::mismatch(image_, downloaded_).in1 - image_.begin()) % slab_bytes_;
}

GuardedWorkspace::GuardedWorkspace(DevicePool& pool, int64_t bytes)
    : pool_(pool), bytes_(bytes), start_(pool.take(bytes + (2 * band_bytes))) {
  const std::vector all(bytes + (2 * band_bytes), poison);
  pool.copy(start_, all.data(), std::ssize(all));
}

bool GuardedWorkspace::guards_are_intact() const {
  std::array<std::byte, 2 * band_bytes> bands{};
  pool_.copy(bands.data(), start_, band_bytes);
  pool_.copy(&bands[band_bytes], data() + bytes_, band_bytes);
  return std::ranges::count(bands, poison) == std::ssize(bands);
}

}  // namespace ck::test
