// Compiles as it stands. Each value of CK_FAULT spoils one number, and then it must not.
#include "base/static_ford.hpp"
#include "ops/fmha/spec.hpp"

#ifndef CK_FAULT
#define CK_FAULT none
#endif

namespace ck::fmha {
namespace {

enum class Fault : uint8_t {
  none,
  integer_dtype,
  odd_head_dim,
  odd_pad,
  unpadded_group,
  gradient_of_alibi,
  no_blocks,
  repeated_order,
  order_out_of_range,
  too_few_orders,
  position_out_of_range,
};

template <class Value>
constexpr Value spoiled_by(Fault fault, Value good, Value bad) {
  return fault == Fault::CK_FAULT ? bad : good;
}

constexpr Spec spec = make_spec({
    .signature = {.dtype = spoiled_by(Fault::integer_dtype, DataType::bf16, DataType::int32),
                  .hdim_q = spoiled_by(Fault::odd_head_dim, 64, 48),
                  .hdim_v = 64,
                  .mode = Mode::group},
    .algorithm = {.bias = spoiled_by(Fault::gradient_of_alibi, BiasKind::elementwise, BiasKind::alibi),
                  .has_bias_grad = true,
                  .pad_hdim_q = spoiled_by(Fault::unpadded_group, 8, 0),
                  .pad_hdim_v = spoiled_by(Fault::odd_pad, 0, 4),
                  .block_per_cu = spoiled_by(Fault::no_blocks, 2, 0)},
});
static_assert(spec.block_n0 == 128);

using Orders = sequence<spoiled_by(Fault::repeated_order, 1, 0), spoiled_by(Fault::order_out_of_range, 0, 2)>;
static_assert(std::is_empty_v<static_ford<sequence<2, 3>, Orders>>);
static_assert(
    std::is_empty_v<static_ford<sequence<2, 3>, iota_sequence<spoiled_by(Fault::too_few_orders, 2, 1)>>>);
static_assert(sequence<5, 6>{}[number<spoiled_by(Fault::position_out_of_range, 1, 2)>{}] == 6);

}  // namespace
}  // namespace ck::fmha
