#include "backends/cuda/cuda_device.hpp"

#include <array>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "backends/cuda/driver.hpp"
#include "base/message.hpp"

namespace ck::cuda {
namespace {

CUtensorMapDataType tensor_map_type(DataType dtype) {
  if (dtype == DataType::fp32) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  return dtype == DataType::fp16 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
}

class CudaDevice final : public GpuDevice {
 public:
  CudaDevice(int index, std::span<const Entry> entries, std::string_view compiled_for)
      : index_(index), name_(fmt::format("cuda:{}", index)) {
    check(cudaGetDeviceProperties(&properties_, index), "reading the device's properties");
    architecture_ = fmt::format("sm_{}{}", properties_.major, properties_.minor);
    if (architecture_ != compiled_for) return;
    for (const Entry& entry : entries) kernels_[entry.name].entry = &entry;
  }

  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] std::string model() const override { return properties_.name; }
  [[nodiscard]] size_t memory_bytes() const override { return properties_.totalGlobalMem; }
  [[nodiscard]] Target target() const override {
    return {Backend::cuda, architecture_, properties_.multiProcessorCount};
  }
  [[nodiscard]] bool has_kernels() const override { return !kernels_.empty(); }

  void* allocate(size_t bytes) override {
    const ContextScope scope(context());
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), fmt::format("allocating {} bytes on {}", bytes, name_));
    return data;
  }

  void free(void* data) override {
    const ContextScope scope(context());
    check(cudaFree(data), "freeing memory");
  }

  void copy(void* to, const void* from, size_t bytes, void* stream) override {
    const ContextScope scope(context());
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, static_cast<cudaStream_t>(stream)), "copying");
    synchronize(stream);
  }

  void synchronize(void* stream) override {
    const ContextScope scope(context());
    check(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "waiting for the stream");
  }

  void* borrow(size_t bytes, void* stream) override {
    const ContextScope scope(context());
    cudaStreamCaptureStatus capture{};
    check(cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &capture), "asking about graph capture");
    if (capture != cudaStreamCaptureStatusNone) {
      reject("the stream is capturing a graph, so the plan needs a workspace of {} bytes from the caller",
             bytes);
    }
    void* data = nullptr;
    check(cudaMallocAsync(&data, bytes, static_cast<cudaStream_t>(stream)), "allocating the workspace");
    return data;
  }

  // It can fail only in a broken context, which the next call reports.
  void give_back(void* data, void* stream) noexcept override {
    if (driver().push_context(context_) != CUDA_SUCCESS) return;
    cudaFreeAsync(data, static_cast<cudaStream_t>(stream));
    driver().pop_context(nullptr);
  }

  void launch(const Launch& launch, const void* argument, void* stream, Start start) override {
    const ContextScope scope(context());
    const Entry& entry = prepared_entry(launch.kernel);
    std::array<cudaLaunchAttribute, 1> attributes{};
    attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[0].val.programmaticStreamSerializationAllowed = start == Start::early ? 1 : 0;
    const cudaLaunchConfig_t config{.gridDim = {launch.grid[0], launch.grid[1], launch.grid[2]},
                                    .blockDim = {launch.block_size},
                                    .dynamicSmemBytes = entry.shared_bytes,
                                    .stream = static_cast<cudaStream_t>(stream),
                                    .attrs = attributes.data(),
                                    .numAttrs = attributes.size()};
    std::array<void*, 1> arguments{const_cast<void*>(argument)};
    check(cudaLaunchKernelExC(&config, entry.function, arguments.data()), launch.kernel);
  }

  void encode(const tile::TensorMapLayout& layout, tile::TensorMap& map) override {
    static_assert(sizeof(tile::TensorMap) == sizeof(CUtensorMap));
    const ContextScope scope(context());
    constexpr std::array<uint32_t, 4> every_element{1, 1, 1, 1};
    CUtensorMap encoded;
    check(driver().encode_tensor_map(
              &encoded, tensor_map_type(layout.dtype), layout.shape.size(), layout.data, layout.shape.data(),
              layout.stride_bytes.data(), layout.box.data(), every_element.data(),
              CU_TENSOR_MAP_INTERLEAVE_NONE,
              layout.is_swizzled ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
          "describing a tensor to the copy engine");
    std::memcpy(&map, &encoded, sizeof map);
  }

 private:
  struct KernelState {
    const Entry* entry = nullptr;
    std::once_flag prepared;
  };

  // A context takes hundreds of megabytes, so listing devices and planning don't make one.
  CUcontext context() {
    std::call_once(context_made_, [&] {
      check(driver().retain_primary_context(&context_, index_), "creating the device's context");
    });
    return context_;
  }

  const Entry& prepared_entry(std::string_view kernel) {
    const auto found = kernels_.find(kernel);
    if (found == kernels_.end())
      fail(CK_ERROR_INTERNAL, "the CUDA module has no kernel {} for {}", kernel, name_);
    const Entry& entry = *found->second.entry;
    std::call_once(found->second.prepared, [&] {
      check(cudaFuncSetAttribute(entry.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(entry.shared_bytes)),
            "reserving shared memory");
    });
    return entry;
  }

  int index_;
  std::string name_;
  std::string architecture_;
  cudaDeviceProp properties_{};
  std::unordered_map<std::string_view, KernelState> kernels_;
  std::once_flag context_made_;
  CUcontext context_ = nullptr;
};

}  // namespace

std::vector<GpuDevice*> open_devices(std::span<const Entry> entries, std::string_view architecture) {
  int driver_version = 0;
  check(cudaDriverGetVersion(&driver_version), "reading the driver's version");
  if (driver_version == 0) fail(CK_ERROR_NO_DEVICE, "no NVIDIA driver is installed");
  int count = 0;
  check(cudaGetDeviceCount(&count), "counting devices");
  std::vector<GpuDevice*> devices(count);
  for (int index = 0; index < count; ++index) devices[index] = new CudaDevice(index, entries, architecture);
  return devices;
}

}  // namespace ck::cuda
