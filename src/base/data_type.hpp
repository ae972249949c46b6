#pragma once

#include <ckplan/ckplan.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace ck {

enum class DataType : uint8_t {
  fp32 = CK_DTYPE_FP32,
  fp16 = CK_DTYPE_FP16,
  bf16 = CK_DTYPE_BF16,
  int32 = CK_DTYPE_INT32,
  int64 = CK_DTYPE_INT64,
  uint8 = CK_DTYPE_UINT8,
  boolean = CK_DTYPE_BOOL,
};

inline constexpr std::array<std::string_view, 7> data_type_names{"fp32",  "fp16",  "bf16", "int32",
                                                                 "int64", "uint8", "bool"};
inline constexpr std::array<std::string_view, 3> float_type_names{"fp32", "fp16", "bf16"};

constexpr std::string_view name_of(DataType type) { return data_type_names[static_cast<size_t>(type)]; }

constexpr int64_t size_of(DataType type) {
  return std::array<int64_t, data_type_names.size()>{4, 2, 2, 4, 8, 1, 1}[static_cast<size_t>(type)];
}

}  // namespace ck
