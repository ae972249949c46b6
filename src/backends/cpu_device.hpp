#pragma once

#include "backends/device.hpp"

namespace ck {

// Its target has as many compute units as OpenMP would give the calling thread.
Device& cpu_device();

}  // namespace ck
