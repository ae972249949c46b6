// The vector of the target that Highway is compiling for. It is included once per target, so it has no guard.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ck::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats floats;
inline constexpr int lanes = hn::MaxLanes(floats);

}  // namespace ck::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
