// Threads and forked processes. Catch2 is used from the main thread only.
#include <atomic>
#include <future>
#include <stop_token>
#include <thread>
#include <tuple>

#include "api/fixture.hpp"
#include "support/child.hpp"
#include "support/require.hpp"

namespace ck::test {
namespace {

// Enough work to take all of the CPU's threads.
constexpr const char* threaded_problem = "nhead_q=4 seqlen_q=300 seqlen_k=300 hdim_q=32";

template <class Job>
bool holds_in_every_thread(Job job) {
  std::vector<std::future<bool>> results(4);
  for (std::future<bool>& result : results) result = std::async(std::launch::async, job);
  return std::ranges::all_of(results, &std::future<bool>::get);
}

TEST_CASE("each thread has its own last error") {
  REQUIRE(try_plan("batch=-1").status != CK_OK);
  const std::string ours = ck_last_error();
  CHECK(holds_in_every_thread([] {
    const bool starts_empty = std::string(ck_last_error()).empty();
    return starts_empty && outcome(ck_plan_destroy(0)).message.find("handle") != std::string::npos;
  }));
  make_plan();
  CHECK(ck_last_error() == ours);
}

TEST_CASE("each thread has its own JSON text") {
  const char* ours = nullptr;
  REQUIRE(ck_ops_json(&ours) == CK_OK);
  const std::string before = ours;
  CHECK(holds_in_every_thread([&] { return make_plan().json() != before; }));
  CHECK((ours == before));
}

TEST_CASE("threads share a plan through execute_with, and through clones") {
  const Plan plan = make_plan(threaded_problem, "fmha_bwd");
  const Tensors expected(plan);
  plan.execute_with(expected.arguments());
  CHECK(holds_in_every_thread([&] {
    const Tensors bound(plan);
    Plan clone = plan;
    bound.bind_to(clone);
    clone.execute();
    return bound == expected && hold_result_of(plan, expected);
  }));
}

TEST_CASE("threads create and destroy plans at once") {
  const auto gets_its_own_plans = [] {
    for (int batch = 1; batch < 200; ++batch) {
      const Plan plan = make_plan("batch=" + std::to_string(batch));
      if (plan.tensor(CK_FMHA_Q).shape[0] != batch) return false;
    }
    return true;
  };
  CHECK(holds_in_every_thread(gets_its_own_plans));
}

TEST_CASE("a plan may be destroyed while another thread executes it") {
  const Plan twin = make_plan(threaded_problem);
  for (int round = 0; round < 10; ++round) {
    Plan doomed = make_plan(threaded_problem);
    const Tensors tensors(doomed);
    tensors.bind_to(doomed);
    std::atomic_flag has_run;
    auto last_status = std::async(std::launch::async, [&has_run, handle = doomed.handle()] {
      ck_status status = CK_OK;
      while (status == CK_OK) {
        status = ck_plan_execute(handle, nullptr);
        has_run.test_and_set();
        has_run.notify_one();
      }
      return status;
    });
    has_run.wait(false);
    doomed = twin;
    CHECK(last_status.get() == CK_ERROR_INVALID_HANDLE);
    CHECK(hold_result_of(twin, tensors));
  }
}

TEST_CASE("a forked child runs plans after its parent has, and so does the parent") {
  const Plan plan = make_plan(threaded_problem);
  const Tensors expected(plan);
  plan.execute_with(expected.arguments());
  CHECK(holds_in_a_child([&] {
    require(hold_result_of(plan, expected), "the parent's plan to run");
    require(hold_result_of(make_plan(threaded_problem), expected), "a new plan to run");
  }));
  CHECK(hold_result_of(plan, expected));
}

TEST_CASE("a child that is forked while other threads make and ask plans can make its own") {
  const Plan plan = make_plan();
  const std::jthread maker([](const std::stop_token& stop) {
    while (!stop.stop_requested()) make_plan();
  });
  const std::jthread asker([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::ignore = plan.launch(0);
  });
  for (int round = 0; round < 100; ++round) {
    REQUIRE(holds_in_a_child([] { require(make_plan().handle() != 0, "a plan"); }));
  }
}

}  // namespace
}  // namespace ck::test
