// One problem of gemm or grouped_gemm, as the tests describe it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "conformance/element_type.hpp"
#include "conformance/host_tensor.hpp"

namespace ck::test::gemm {

enum class Form : uint8_t { dense, list, ragged_m, ragged_k };
enum class Activation : uint8_t { none, relu, gelu, silu, tanh, sigmoid };
enum class Bias : uint8_t { none, of_input_type, fp32 };

enum class Layout : uint8_t {
  row,
  col,
  spaced,    // neither axis has a stride of 1
  reversed,  // row-major, with the rows from last to first
  one_row,   // a row stride of 0, for inputs
  by_group,  // row and col in turns, for a list
};

// What follows each row or column.
enum class Padding : uint8_t {
  none,
  aligned,  // up to a later multiple of 16 bytes
  odd,      // up to an odd count of elements, and every pointer is only element-aligned
};

struct Size {
  int m = 0;
  int n = 0;
  int k = 0;
};

struct Epilogue {
  float alpha = 1;
  float beta = 0;
  Bias bias = Bias::none;
  Activation activation = Activation::none;
  bool is_in_place = false;   // C is E
  bool sets_scalars = false;  // the plan is made with a C and other factors, and gets these later
};

struct Case {
  Form form = Form::dense;
  Size size{};                 // for a ragged form, that of all groups together
  std::vector<Size> list{};    // instead of `size`
  std::vector<int> offsets{};  // of a ragged form
  std::optional<int> batch{};
  bool shares_b = false;  // one B for the whole batch, or for all ragged rows
  ElementType type = ElementType::bf16;
  bool has_fp32_output = false;
  Layout a = Layout::row;
  Layout b = Layout::col;
  Layout e = Layout::row;
  Layout c = Layout::row;
  Padding padding = Padding::aligned;
  Epilogue epilogue{};
  int split_k = 0;
  std::optional<Axis> far_axis{};  // spread over gigabytes; rows are positions, and columns channels
  bool repeats = false;            // a second run, without a workspace, must give the same bits

  [[nodiscard]] const char* op() const { return form == Form::dense ? "gemm" : "grouped_gemm"; }
  [[nodiscard]] bool is_ragged() const { return form == Form::ragged_m || form == Form::ragged_k; }
  [[nodiscard]] ElementType output_type() const { return has_fp32_output ? ElementType::fp32 : type; }
  [[nodiscard]] std::vector<Size> sizes() const { return form == Form::list ? list : std::vector{size}; }
};

inline constexpr std::array all_forms{Form::dense, Form::list, Form::ragged_m, Form::ragged_k};
inline constexpr std::array all_types{ElementType::bf16, ElementType::fp16, ElementType::fp32};

// A problem of about this size in any form. Groups are uneven, and one is empty.
Case in_form(Form form, Size size);

// All but strides and alignment, which are up to where the operands are put.
std::string attributes_of(const Case& problem);

// Tells a case from every other.
std::string describe(const Case& problem);

// With its longest axis halved until it takes no more multiplications than `limit`, in whole tiles.
Case scaled_down(Case problem, double limit);

}  // namespace ck::test::gemm
