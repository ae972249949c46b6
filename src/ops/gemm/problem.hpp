#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/problem.hpp"
#include "ops/gemm/arguments.hpp"

namespace ck::gemm {

inline constexpr std::string_view gemm_op = "gemm";
inline constexpr std::string_view grouped_op = "grouped_gemm";

inline constexpr int max_size = 1 << 30;  // so that a size rounded up to any tile is an int
inline constexpr int max_groups = 1 << 16;
inline constexpr int max_split_k = 1024;
inline constexpr int slots_per_group = 3;

// `row`: neighbours in a row are neighbours in memory. `strided`: neither, or not the same in all groups.
enum class Layout : uint8_t { row, col, strided };

inline constexpr std::array<std::string_view, 2> layout_names{"row", "col"};
inline constexpr std::array<std::string_view, 3> form_names{"list", "ragged_m", "ragged_k"};
inline constexpr std::array<std::string_view, 6> activation_names{"none", "relu", "gelu",
                                                                  "silu", "tanh", "sigmoid"};

// What holds for A, B or E in every product.
struct Operand {
  Layout layout = Layout::row;
  // Bytes that divide the address of every row of a `row` layout, and of every column of a `col` one.
  int alignment = 0;
};

class Problem final : public ck::Problem {
 public:
  void set_scalar(Scalars& values, int slot, Scalar value) const override;
  [[nodiscard]] std::vector<int32_t> sample_indices(int slot) const override;

  // All but `list`, for which there is listed_product.
  [[nodiscard]] Arguments arguments(const Bindings& bindings) const;
  [[nodiscard]] Product listed_product(const Bindings& bindings, int group) const;

  // How many tiles cover all outputs. For ragged M it is a bound, which holds for any offsets in order.
  [[nodiscard]] int64_t most_tiles(int tile_m, int tile_n) const;

  [[nodiscard]] bool is_ragged() const { return form == Form::ragged_m || form == Form::ragged_k; }

  Form form = Form::batched;
  int count = 1;                // batches or groups
  std::vector<Product> shapes;  // without pointers: each group of a list, else just Arguments::whole
  int64_t output_count = 0;
  Operand a, b, e;
  int split_k = 0;  // 0 leaves it to the kernel

  DataType dtype = DataType::fp32;
  DataType out_dtype = DataType::fp32;
  DataType bias_dtype = DataType::fp32;
  bool has_c = false;
  bool has_bias = false;
  Activation activation = Activation::none;
};

// The strides of a tensor's last two axes. A vector is one row that stands for all.
Matrix matrix_of(const TensorDesc& desc, void* data = nullptr);

// The stride of the axis before those, or 0.
int64_t batch_stride_of(const TensorDesc& desc);

// A kernel is only ever shown problems of its own op.
inline const Problem& problem_of(const ck::Problem& problem) { return static_cast<const Problem&>(problem); }

}  // namespace ck::gemm
