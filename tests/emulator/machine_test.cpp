// The emulator on small kernels with known mistakes.
#include "emulator/machine.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <functional>

namespace ck::emulator {
namespace {

using Catch::Matchers::ContainsSubstring;
using Body = std::function<void()>;

constexpr uint32_t threads = 256;

// Runs `body` in every thread.
LdsCycles run(const Body& body, uint32_t blocks = 1, uint32_t block_size = threads) {
  return run_grid({.kernel = [](const void* function) { (*static_cast<const Body*>(function))(); },
                   .arguments = &body,
                   .grid = {blocks, 1, 1},
                   .block_size = block_size,
                   .shared_bytes = 16384,
                   .counts_lds_cycles = true});
}

// Each wave passes two values in turn to the wave after it, which is right if waves run in order.
bool passes_values_on(bool waits_before_reading, bool waits_before_overwriting) {
  constexpr uint32_t blocks = 8;
  std::vector<int> mistakes(blocks * threads);
  const auto body = [&] {
    const int thread = tile::thread_index();
    const int sender = thread < lanes ? thread : thread - lanes;
    for (const int value : {1, 2}) {
      tile::store_shared(4 * thread, value);
      if (waits_before_reading) tile::sync_block();
      if (tile::load_shared<int>(4 * sender) != value)
        ++mistakes[(tile::block_index()[0] * threads) + thread];
      if (waits_before_overwriting) tile::sync_block();
    }
  };
  run(body, blocks);
  return std::ranges::max(mistakes) == 0;
}

TEST_CASE("a missing barrier gives a wrong result") {
  CHECK(passes_values_on(true, true));
  CHECK_FALSE(passes_values_on(false, true));
  CHECK_FALSE(passes_values_on(true, false));
}

// A lane's value is of element (outer, inner) of A, (inner, outer) of B, and (inner, outer) of D.
using LaneLayout = std::pair<int, int> (*)(int lane, int value);

bool multiplies(LaneLayout layout) {
  const auto a = [](int row, int column) { return static_cast<float>(((3 * row) + column) % 7); };
  const auto b = [](int row, int column) { return static_cast<float>((row + (5 * column)) % 11); };
  int mistakes = 0;
  const auto body = [&] {
    std::array<float, 4> left{};
    std::array<float, 4> right{};
    std::array<float, 4> expected{};
    for (int value = 0; value < 4; ++value) {
      const auto [outer, inner] = layout(tile::lane_index(), value);
      left[value] = a(outer, inner);
      right[value] = b(inner, outer);
      for (int k = 0; k < 16; ++k) expected[value] += a(inner, k) * b(k, outer);
    }
    const auto packed = [](const std::array<float, 4>& v) {
      return std::array{tile::pack<tile::fp16>(v[0], v[1]), tile::pack<tile::fp16>(v[2], v[3])};
    };
    std::array<float, 4> sums{};
    tile::mfma<tile::fp16>(sums, packed(left), packed(right));
    if (sums != expected) ++mistakes;
  };
  run(body);
  return mistakes == 0;
}

TEST_CASE("a wrong lane layout gives a wrong product") {
  CHECK(multiplies([](int lane, int value) { return std::pair{lane % 16, (lane / 16 * 4) + value}; }));
  CHECK_FALSE(multiplies([](int lane, int value) { return std::pair{lane / 4, (lane % 4 * 4) + value}; }));
  CHECK_FALSE(
      multiplies([](int lane, int value) { return std::pair{lane % 16, (value * 4) + (lane / 16)}; }));
}

TEST_CASE("LDS starts as NaN in every block") {
  std::vector<float> found(16);
  const auto body = [&] {
    found[tile::block_index()[0]] = tile::load_shared<float>(16380);
    tile::sync_block();
    tile::store_shared(16380, 1.0F);
  };
  run(body, found.size());
  CHECK(std::ranges::all_of(found, [](float value) { return std::isnan(value); }));
}

TEST_CASE("what the hardware forbids is a fault, and the next launch is sound") {
  alignas(8) std::array<uint32_t, 4> global{};
  const auto barrier_below = [](int thread) {
    if (tile::thread_index() < thread) tile::sync_block();
  };
  CHECK_THROWS_WITH(run([] { tile::load_shared<int>(16384); }), ContainsSubstring("LDS address 16384"));
  CHECK_THROWS_WITH(run([] { tile::store_shared(4, 0.0); }), ContainsSubstring("8 bytes at LDS address 4"));
  CHECK_THROWS_WITH(run([&] { tile::load_global<uint64_t>(&global[1]); }), ContainsSubstring("misaligned"));
  CHECK_THROWS_WITH(run([&] { barrier_below(70); }), ContainsSubstring("thread 70 of block (0, 0, 0)"));
  CHECK_THROWS_WITH(run([&] { barrier_below(64); }), ContainsSubstring("others wait at a barrier"));
  CHECK(passes_values_on(true, true));
}

// The cycles that one wave's load needs, and those that it loses.
template <int Bytes>
std::pair<int64_t, int64_t> cycles_of_load(int (*address_of)(int lane)) {
  const auto body = [&] { tile::load_shared<std::array<char, Bytes>>(address_of(tile::lane_index())); };
  const LdsCycles cycles = run(body, 1, lanes);
  return {cycles.needed, cycles.lost};
}

TEST_CASE("bank conflicts are counted") {
  using Cycles = std::pair<int64_t, int64_t>;
  CHECK(cycles_of_load<4>([](int lane) { return 4 * lane; }) == Cycles{2, 0});
  CHECK(cycles_of_load<4>([](int) { return 128; }) == Cycles{2, 0});
  CHECK(cycles_of_load<2>([](int lane) { return 2 * lane; }) == Cycles{2, 0});
  CHECK(cycles_of_load<4>([](int lane) { return 8 * lane; }) == Cycles{2, 2});
  CHECK(cycles_of_load<4>([](int lane) { return 128 * lane; }) == Cycles{2, 62});
  CHECK(cycles_of_load<8>([](int lane) { return 8 * lane; }) == Cycles{4, 0});
  CHECK(cycles_of_load<16>([](int lane) { return 16 * lane; }) == Cycles{8, 0});
  // An operand's column of rows that are 128 bytes long, without a swizzle.
  CHECK(cycles_of_load<8>([](int lane) { return (lane % 16 * 128) + (lane / 16 * 8); }) == Cycles{4, 60});
  CHECK(cycles_of_load<16>([](int lane) { return (lane % 16 * 128) + (lane / 16 * 16); }) == Cycles{8, 24});
}

TEST_CASE("a launch beyond the hardware's limits is refused") {
  const auto launch = [](dim3 grid, uint32_t block_size, size_t shared_bytes) {
    void* arguments[]{nullptr};
    const Kernel nothing = [](const void*) {};
    return hipLaunchKernel(reinterpret_cast<const void*>(nothing), grid, dim3(block_size), arguments,
                           shared_bytes, nullptr);
  };
  CHECK(launch(dim3(2), 1024, 65536) == hipSuccess);
  CHECK(launch(dim3(2), 1024, 65537) == hipErrorInvalidValue);
  CHECK(launch(dim3(2), 1088, 0) == hipErrorInvalidConfiguration);
  for (const dim3 grid : {dim3(0), dim3(1 << 24), dim3(1, 65536), dim3(1, 1, 65536)}) {
    CHECK(launch(grid, 256, 0) == hipErrorInvalidConfiguration);
  }
}

}  // namespace
}  // namespace ck::emulator
