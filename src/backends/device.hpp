#pragma once

#include <cstddef>
#include <string>

#include "base/target.hpp"

namespace ck {

// A processor with its memory. Devices are never destroyed. Every failure is an Error.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;  // "cpu", "cuda:0"
  [[nodiscard]] virtual std::string model() const = 0;
  [[nodiscard]] virtual size_t memory_bytes() const = 0;
  [[nodiscard]] virtual Target target() const = 0;

  virtual void* allocate(size_t bytes) = 0;
  virtual void free(void* data) = 0;
  virtual void copy(void* to, const void* from, size_t bytes, void* stream) = 0;
  virtual void synchronize(void* stream) = 0;

  // A workspace for one execution, allocated and freed in stream order.
  virtual void* borrow(size_t bytes, void* stream) = 0;
  virtual void give_back(void* data, void* stream) noexcept = 0;
};

}  // namespace ck
