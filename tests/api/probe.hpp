#pragma once

#include <functional>
#include <string>

#include "api/fixture.hpp"

namespace ck::test {

// A GEMM kernel of the test's own. The registry is the process's, so each takes only a problem of its own.
struct Probe {
  // Never freed, since the registry keeps asking it.
  static Probe& make() {
    static int count = 0;
    return *new Probe(9000 + ++count);
  }

  [[nodiscard]] Outcome try_register() const { return outcome(ck_register_kernel(&kernel)); }
  void register_it() const { ckplan::check(ck_register_kernel(&kernel)); }

  [[nodiscard]] Plan plan(const std::string& changes = "", const char* device = "cpu") const {
    const std::string problem = "dtype=fp32 n=2 k=8 m=" + std::to_string(rows) + " ";
    return {"gemm", device, AttributeList(problem + changes).attributes()};
  }

  int rows;
  std::string name = "probe" + std::to_string(rows);
  std::function<const char*(const ck_problem&, ck_kernel_offer&)> supports = [](auto&&...) {
    return nullptr;
  };
  std::function<const char*(const ck_problem&, const ck_kernel_call&)> run = [](auto&&...) {
    return nullptr;
  };
  ck_kernel_key key{sizeof key,   "gemm", "fp32", name.c_str(), nullptr, "cpu", {256, 256, 32}, {2, 2, 1},
                    {32, 32, 16}, 3,      0};
  ck_kernel kernel{sizeof kernel, name.c_str(), "cpu", &key, 1, ask, call, this};

 private:
  explicit Probe(int own_rows) : rows(own_rows) {}

  static const char* ask(void* context, const ck_problem* problem, ck_kernel_offer* offer) {
    const Probe& probe = *static_cast<Probe*>(context);
    if (problem->tensors[CK_GEMM_A]->shape[0] != probe.rows) return "it is another test's";
    return probe.supports(*problem, *offer);
  }

  static const char* call(void* context, const ck_problem* problem, const ck_kernel_call* arguments) {
    return static_cast<Probe*>(context)->run(*problem, *arguments);
  }
};

}  // namespace ck::test
