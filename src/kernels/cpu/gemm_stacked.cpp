#include "kernels/cpu/gemm_stacked.hpp"

#include <algorithm>

#include "kernels/cpu/effort.hpp"
#include "kernels/cpu/gemm_epilogue.hpp"
#include "kernels/cpu/gemm_stacker.hpp"
#include "kernels/cpu/task_grid.hpp"

namespace ck::cpu {
namespace {

constexpr int longest_side = 64;

// How a batch is cut into runs of products.
struct Runs {
  explicit Runs(const gemm::Problem& problem)
      : a(StagedLines::of(problem.tensors[CK_GEMM_A])),
        b(StagedLines::of(problem.tensors[CK_GEMM_B])),
        c(StagedLines::of(problem.tensors[CK_GEMM_C])),
        e(StagedLines::of(problem.tensors[CK_GEMM_E])),
        length(line_floats * std::clamp(most_floats / floats(), 1, 3)),
        count(ceil_div(problem.count, length)) {}

  // Of one product.
  [[nodiscard]] int floats() const { return a.floats() + b.floats() + c.floats() + e.floats(); }
  [[nodiscard]] int lines() const { return a.count + b.count + c.count + e.count; }

  // A run is to stay in the first cache.
  static constexpr int most_floats = 256;

  StagedLines a, b, c, e;
  int length;
  int count;
};

double effort_of(const gemm::Problem& problem, const Runs& runs) {
  constexpr double slowdown = 2;  // since both factors of a term are whole vectors to load
  constexpr double flops_per_line = 150;
  const double products = round_up(problem.count, line_floats);
  return products * ((slowdown * problem.flops / problem.count) + (flops_per_element * runs.floats()) +
                     (flops_per_line * runs.lines()));
}

class StackWorker {
 public:
  StackWorker(const gemm::Problem& problem, const Runs& runs, Scratch& scratch)
      : problem_(problem),
        staging_(scratch.take_matrix(
            runs.length, std::max({runs.a.floats(), runs.b.floats(), runs.c.floats(), runs.e.floats()}))),
        a_(runs.a, staging_, scratch),
        b_(runs.b, staging_, scratch),
        c_(runs.c, staging_, scratch),
        e_(runs.e, staging_, scratch),
        bias_(scratch.take_matrix(problem.has_bias ? problem.shapes.front().n : 0, runs.length)) {}

  // Every lane gets the same.
  void load_bias(const gemm::Matrix& bias) const {
    if (bias.data != nullptr) Block{bias.transposed(), problem_.bias_dtype}.load(bias_);
  }

  void multiply(const gemm::Product& first, const gemm::Epilogue& epilogue, Range run) const {
    const Stack sums = e_.stack(run);
    multiply_stacks(a_.load(first.a.data, run), b_.load(first.b.data, run), {first.m, first.n, first.k},
                    sums);
    const Stack c = epilogue.c.data != nullptr ? c_.load(epilogue.c.data, run) : sums;
    for (int row = 0; row < first.m && !epilogue.is_identity(); ++row)
      apply_epilogue(epilogue, c.row(row, first.n), bias_, sums.row(row, first.n));
    e_.store(run, first.e.data);
  }

 private:
  const gemm::Problem& problem_;
  Matrix staging_;
  Stacker a_, b_, c_, e_;
  Matrix bias_;  // a row for each column of E
};

class StackedSchedule final : public Schedule {
 public:
  StackedSchedule(const gemm::Problem& problem, std::string_view kernel, int threads)
      : problem_(problem),
        runs_(problem),
        grid_({.batch = 1, .heads = runs_.count, .length = 1, .flops = effort_of(problem, runs_)}, threads) {
    launches.push_back(grid_.launch(kernel));
    Scratch measure;
    [[maybe_unused]] const StackWorker worker(problem, runs_, measure);
    bytes_per_worker_ = measure.bytes();
    workspace_bytes = grid_.workers() * bytes_per_worker_;
  }

  void run(const Bindings& bindings, Device& /*device*/, void* /*stream*/) const override {
    const gemm::Arguments given = problem_.arguments(bindings);
    grid_.run([&](int thread) {
      Scratch scratch(static_cast<std::byte*>(bindings.workspace) + (thread * bytes_per_worker_));
      const StackWorker worker(problem_, runs_, scratch);
      worker.load_bias(given.first_epilogue.bias);
      return [&, worker](const Task& task) {
        worker.multiply(given.whole, given.first_epilogue,
                        Range{0, problem_.count}.part(task.head, runs_.length));
      };
    });
  }

 private:
  const gemm::Problem& problem_;
  Runs runs_;
  TaskGrid grid_;
  size_t bytes_per_worker_ = 0;
};

class StackedKernel final : public Kernel {
 public:
  StackedKernel()
      : Kernel("cpu_gemm_stacked", Backend::cpu,
               {.signature =
                    {.op = std::string(gemm::gemm_op), .types = "any", .layouts = "small", .epilogue = "any"},
                .algorithm = {.is_persistent = true},
                .architecture = "cpu"}) {}

  [[nodiscard]] Refusal refusal(const Problem& any, const Target& /*target*/) const override {
    const gemm::Problem& problem = gemm::problem_of(any);
    const gemm::Product& shape = problem.shapes.front();
    if (std::max({shape.m, shape.n, shape.k}) > longest_side) return "M, N and K must be at most 64";
    if (problem.flops == 0) return "it leaves empty tensors to the other kernels";
    if (problem.split_k > 1) return "it doesn't split K";
    return std::nullopt;
  }

  [[nodiscard]] double cost(const Problem& any, const Target& target) const override {
    const gemm::Problem& problem = gemm::problem_of(any);
    return microseconds_for(effort_of(problem, Runs(problem)), target.compute_units);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Problem& problem,
                                                   const Target& target) const override {
    return std::make_unique<StackedSchedule>(gemm::problem_of(problem), name(), target.compute_units);
  }
};

}  // namespace

void register_stacked_gemm_kernel(Registry& registry) {
  registry.register_kernel(std::make_shared<StackedKernel>());
}

}  // namespace ck::cpu
