// Devices, targets, the modules behind them, and memory.
#include <dlfcn.h>

#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "api/fixture.hpp"
#include "support/temporary_folder.hpp"

namespace ck::test {
namespace {

namespace fs = std::filesystem;

// A copy of the library in a folder of its own, so that a test decides what lies beside it.
class Installation {
 public:
  Installation() {
    Dl_info original{};
    REQUIRE(dladdr(reinterpret_cast<void*>(&ck_version), &original) != 0);
    fs::copy_file(original.dli_fname, library());
  }

  [[nodiscard]] fs::path library() const { return folder_.path() / "libckplan.so.1"; }
  [[nodiscard]] fs::path module() const { return folder_.path() / "libckplan_cuda.so"; }

  // One of the files that stand beside this program.
  static void install(const char* name, const fs::path& place) {
    fs::copy_file(fs::canonical("/proc/self/exe").replace_filename(name), place,
                  fs::copy_options::overwrite_existing);
  }

  // The copy stays loaded, as the library always does.
  [[nodiscard]] Outcome reach(const char* device) const {
    void* copy = dlopen(library().c_str(), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(copy != nullptr);
    auto* synchronize = reinterpret_cast<decltype(ck_synchronize)*>(dlsym(copy, "ck_synchronize"));
    auto* last_error = reinterpret_cast<decltype(ck_last_error)*>(dlsym(copy, "ck_last_error"));
    return {synchronize(device, nullptr), last_error()};
  }

 private:
  TemporaryFolder folder_;
};

TEST_CASE_METHOD(Installation, "a module that can't serve is named, and auto moves on") {
  std::string cause = "can't be loaded";
  SECTION("missing") {}
  SECTION("no shared library") { std::ofstream(module()) << "text"; }
  SECTION("a library that is no module") {
    fs::copy_file(library(), module());
    cause = "another build";
  }
  SECTION("from another build") {
    install("ckplan_foreign_module.so", module());
    cause = "another build";
  }
  CHECK_THAT(reach("cuda:0"), is_refusal(CK_ERROR_NO_DEVICE, {"'cuda:0'", module(), cause}));
  CHECK(reach("auto").status == CK_OK);
}

TEST_CASE_METHOD(Installation, "a module that failed to load is tried again") {
  std::ofstream(module()) << "text";
  CHECK_THAT(reach("cuda:0"), is_refusal(CK_ERROR_NO_DEVICE, {"can't be loaded"}));
  install("ckplan_foreign_module.so", module());
  CHECK_THAT(reach("cuda:0"), is_refusal(CK_ERROR_NO_DEVICE, {"another build"}));
}

TEST_CASE_METHOD(Installation, "a missing module or runtime is looked for once") {
  fs::path missing = module();
  SECTION("module") {}
  SECTION("runtime") {
    install("ckplan_needy_module.so", module());
    missing.replace_filename("ckplan_foreign_module.so");
  }
  const auto names_it = [&] {
    return is_refusal(CK_ERROR_NO_DEVICE, {"can't be loaded", missing.filename()});
  };
  CHECK_THAT(reach("cuda:0"), names_it());
  install("ckplan_foreign_module.so", missing);
  CHECK_THAT(reach("cuda:0"), names_it());
}

TEST_CASE("a missing device is never replaced by the CPU") {
  for (const char* device : {"cuda:999", "hip:999"}) {
    CHECK_THAT(try_plan("dtype=bf16", "fmha_fwd", device),
               is_refusal(CK_ERROR_NO_DEVICE, {device, "not available"}));
  }
}

TEST_CASE("names that are no device") {
  for (const char* device :
       {"", "cuda:", "cuda:-1", "cuda:0x", "cuda0", "cuda:99999999999999999999999", "hip:gfx1"}) {
    CHECK_THAT(try_plan("", "fmha_fwd", device),
               is_invalid({std::string("no device or target '") + device + "'"}));
  }
  CHECK_THAT(try_plan("", "fmha_fwd", "CPU"), is_invalid({"'CPU'", "choose from cpu, auto"}));
}

TEST_CASE("a target answers questions, and refuses to execute") {
  Plan plan = make_plan("dtype=fp16", "fmha_fwd", "hip:gfx942");
  const Tensors tensors(plan);
  tensors.bind_to(plan);
  const ck_arguments arguments = tensors.arguments();
  const auto only_plans = [] { return is_refusal(CK_ERROR_NO_DEVICE, {"hip:gfx942", "target"}); };
  void* data = nullptr;
  CHECK(plan.launch(0).block_size == 256);
  CHECK_THAT(outcome(ck_plan_execute(plan.handle(), nullptr)), only_plans());
  CHECK_THAT(outcome(ck_plan_execute_with(plan.handle(), &arguments, nullptr)), only_plans());
  CHECK_THAT(outcome(ck_allocate("hip:gfx942", 16, &data)), only_plans());
  CHECK(are_untouched(plan, tensors));
}

TEST_CASE("memory is aligned, and holds what is copied to it") {
  const char* device = GENERATE("cpu", "auto");
  std::vector<int> sent(1000);
  std::iota(sent.begin(), sent.end(), 1);
  const ckplan::Buffer first(device, sent.size() * sizeof(int));
  const ckplan::Buffer second(device, first.size());
  CHECK(reinterpret_cast<uintptr_t>(first.data()) % 256 == 0);

  std::vector<int> received(sent.size());
  first.upload(sent.data());
  REQUIRE(ck_copy(device, second.data(), first.data(), first.size(), nullptr) == CK_OK);
  second.download(received.data());
  CHECK(received == sent);
}

TEST_CASE("memory calls with nothing, with null and with too much") {
  const char* device = GENERATE("cpu", "auto");
  int word = 0;
  void* data = &word;
  CHECK_THAT(outcome(ck_allocate(device, size_t{1} << 60, &data)),
             is_refusal(CK_ERROR_OUT_OF_MEMORY, {"1152921504606846976"}));
  CHECK(data == &word);
  CHECK(ck_allocate(device, 0, &data) == CK_OK);
  CHECK(data == nullptr);
  CHECK(ck_free(device, nullptr) == CK_OK);
  CHECK(ck_copy(device, nullptr, nullptr, 0, nullptr) == CK_OK);
  CHECK_THAT(outcome(ck_allocate(device, 16, nullptr)), is_invalid({"data is null"}));
  CHECK_THAT(outcome(ck_allocate(nullptr, 16, &data)), is_invalid({"device is null"}));
  CHECK_THAT(outcome(ck_copy(device, nullptr, &word, 4, nullptr)), is_invalid({"destination is null"}));
  CHECK_THAT(outcome(ck_copy(device, &word, nullptr, 4, nullptr)), is_invalid({"source is null"}));
}

}  // namespace
}  // namespace ck::test
