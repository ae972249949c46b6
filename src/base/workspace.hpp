#pragma once

#include <cstddef>
#include <cstdint>

#include "base/integer.hpp"

namespace ck {

inline constexpr size_t workspace_alignment = 16;

// Deals out the parts of a workspace while a plan is made.
class WorkspaceLayout {
 public:
  template <class Element>
  class Part {
   public:
    Part() = default;
    explicit Part(size_t offset) : offset_(offset) {}
    Element* in(void* workspace) const {
      return reinterpret_cast<Element*>(static_cast<std::byte*>(workspace) + offset_);
    }

   private:
    size_t offset_ = 0;
  };

  // Parts start on cache lines if the workspace does.
  template <class Element>
  Part<Element> reserve(int64_t count) {
    const size_t offset = round_up(bytes_, 128);
    bytes_ = offset + (static_cast<size_t>(count) * sizeof(Element));
    return Part<Element>(offset);
  }

  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace ck
