// The attention ops' arguments as kernels take them: plain data, for the host and for devices.
#pragma once

#include <array>
#include <cstdint>

#include "base/host_device.hpp"
#include "ops/fmha/dropout.hpp"
#include "ops/fmha/kinds.hpp"
#include "ops/fmha/scores.hpp"
#include "ops/fmha/visibility.hpp"

namespace ck::fmha {

struct Shape {
  int batch = 0;
  int heads_q = 0;
  int heads_k = 0;
  int seqlen_q = 0;
  int seqlen_k = 0;
  int hdim_q = 0;
  int hdim_v = 0;

  // How many query heads share one head of keys and values.
  [[nodiscard]] CK_HOST_DEVICE constexpr int group_size() const { return heads_q / heads_k; }
};

// A [batch, position, head, channel] tensor of the problem's type. Strides count elements. In group mode this
// and RowStatistic have a batch stride of 0, and positions count through all sequences.
struct HeadTensor {
  void* data = nullptr;
  int64_t batch_stride = 0;
  int64_t position_stride = 0;
  int64_t head_stride = 0;
  int64_t channel_stride = 0;

  template <class Element>
  [[nodiscard]] CK_HOST_DEVICE Element* row(int batch, int position, int head) const {
    return static_cast<Element*>(data) + (batch * batch_stride) + (position * position_stride) +
           (head * head_stride);
  }
};

// An fp32 [batch, head, query] tensor.
struct RowStatistic {
  float* data = nullptr;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t position_stride = 0;

  [[nodiscard]] CK_HOST_DEVICE float& at(int batch, int head, int position) const {
    return data[(batch * batch_stride) + (head * head_stride) + (position * position_stride)];
  }
};

// A [batch, head, query, key] tensor. An axis that is broadcast, or summed over, has stride 0.
struct ScoreTensor {
  void* data = nullptr;
  int64_t batch_stride = 0;
  int64_t head_stride = 0;
  int64_t query_stride = 0;
  int64_t key_stride = 0;

  [[nodiscard]] CK_HOST_DEVICE int64_t index(int batch, int head, int query, int key) const {
    return (batch * batch_stride) + (head * head_stride) + (query * query_stride) + (key * key_stride);
  }
};

// The lengths of such a tensor as it is stored.
using ScoreShape = std::array<int, 4>;

template <class Element>
struct StridedVector {
  Element* data = nullptr;
  int64_t stride = 0;

  CK_HOST_DEVICE Element& operator[](int index) const { return data[index * stride]; }
};

// Group mode: where the queries or the keys of each sequence lie.
struct Sequences {
  StridedVector<const int32_t> starts;
  StridedVector<const int32_t> lengths;  // optional
  int total = 0;
};

// What a problem doesn't ask for is null or off.
struct Features {
  SoftCap cap;
  ScoreTensor bias, dbias;
  bool bias_is_fp32 = false;  // else it has the problem's type
  StridedVector<const float> slopes;
  ScoreTensor mask;
  bool has_bias_or_mask = false;  // even an empty one, which may be null
  Dropout dropout;
  ScoreTensor randval;
  StridedVector<const float> sinks;
  StridedVector<float> dsinks;
  RowStatistic dlse;
  Sequences packed_q, packed_k;
  // What each packed sequence's Visibility is made from.
  MaskKind mask_kind = MaskKind::none;
  Window window;
};

// What an op doesn't use is null.
struct Arguments {
  Shape shape;
  Visibility visibility;
  float scale = 0;       // RAW_SCALE
  float scale_log2 = 0;  // SCALE
  HeadTensor q, k, v, o;
  HeadTensor d_o, dq, dk, dv, dq_acc;
  RowStatistic lse, d;
};

}  // namespace ck::fmha
