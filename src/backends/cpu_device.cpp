#include "backends/cpu_device.hpp"

#include <omp.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <new>

#include "backends/kept_memory.hpp"
#include "base/message.hpp"

namespace ck {
namespace {

constexpr size_t allocation_alignment = 256;

// What stands before a borrowed workspace.
struct alignas(allocation_alignment) Loan {
  size_t bytes;
};

std::string read_model() {
  std::ifstream processors("/proc/cpuinfo");
  // A lack of memory must not pass for a nameless processor, whose tuning would go unused.
  if (!processors && errno == ENOMEM) throw std::bad_alloc();
  processors.exceptions(std::ios::badbit);
  for (std::string line; std::getline(processors, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(": ") + 2);
  }
  return "processor";
}

class CpuDevice final : public Device {
 public:
  CpuDevice() {
    // A forked child would wait for ever on the parent's pool of threads, so the pool is closed first.
    // Both processes start a new one when they next need it.
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  }

  [[nodiscard]] const std::string& name() const override { return name_; }

  [[nodiscard]] std::string model() const override {
    // Never destroyed, so that other threads and finalizers can use it during exit.
    static const auto& model = *new std::string(read_model());
    return model;
  }

  [[nodiscard]] size_t memory_bytes() const override {
    return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  }

  [[nodiscard]] Target target() const override { return {Backend::cpu, "cpu", omp_get_max_threads()}; }

  void* allocate(size_t bytes) override {
    void* data = nullptr;
    if (posix_memalign(&data, allocation_alignment, bytes) != 0) {
      fail(CK_ERROR_OUT_OF_MEMORY, "cpu can't allocate {} bytes", bytes);
    }
    return data;
  }

  void free(void* data) override { std::free(data); }
  void copy(void* to, const void* from, size_t bytes, void* /*stream*/) override {
    std::memmove(to, from, bytes);
  }
  void synchronize(void* /*stream*/) override {}

  // The system would clear a new workspace page by page, which can take longer than the op. So one is kept.
  void* borrow(size_t bytes, void* /*stream*/) override {
    Loan* loan = kept_.exchange(nullptr);
    if (loan != nullptr && loan->bytes >= bytes) return loan + 1;
    std::free(loan);
    loan = new (allocate(sizeof(Loan) + bytes)) Loan{bytes};
    return loan + 1;
  }

  void give_back(void* data, void* /*stream*/) override {
    Loan* loan = static_cast<Loan*>(data) - 1;
    std::free(loan->bytes <= most_kept_bytes ? kept_.exchange(loan) : loan);
  }

 private:
  std::string name_ = "cpu";
  std::atomic<Loan*> kept_ = nullptr;
};

}  // namespace

Device& cpu_device() {
  static auto& device = *new CpuDevice;
  return device;
}

}  // namespace ck
