// Puts a table into device memory through the arguments of small launches. A copy from host memory would
// race with the next execution, and a graph would capture its address rather than its contents.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dispatch/kernel.hpp"

namespace ck::portable {

// What a plan reports for a table of this size.
std::vector<Launch> table_launches(size_t bytes);

// Both the size and the address are multiples of 4.
void write_by_value(std::span<const std::byte> table, void* to, Device& device, void* stream);

}  // namespace ck::portable
