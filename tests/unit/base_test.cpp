// Tensor descriptors, workspace layouts, suggestions and the handle table.
#include <set>

#include "api/handle_table.hpp"
#include "base/message.hpp"
#include "base/tensor_desc.hpp"
#include "base/workspace.hpp"
#include "unit/fixture.hpp"

namespace ck::test {
namespace {

using Sizes = std::vector<int64_t>;

TensorDesc tensor(const Sizes& shape, const Sizes& strides = {}) {
  return TensorDesc::make("T", DataType::fp16, shape, strides);
}

TEST_CASE("a tensor is contiguous unless strides are given") {
  CHECK(std::ranges::equal(tensor({2, 3, 4}).used_strides(), Sizes{12, 4, 1}));
  CHECK(std::ranges::equal(tensor({2, 0, 4}).used_strides(), Sizes{4, 4, 1}));
  CHECK(std::ranges::equal(tensor({2, 3}, {0, -5}).used_strides(), Sizes{0, -5}));
  CHECK(tensor({2, 3}, {0, -5}).element_count() == 6);
  CHECK(tensor({2, 3}).bytes() == 12);
  CHECK(tensor({2, 0}).bytes() == 0);
}

TEST_CASE("a tensor may hold and span 2^48 bytes, and no more") {
  constexpr int64_t most = max_tensor_bytes / 2;
  CHECK(tensor({2, most / 2}).bytes() == max_tensor_bytes);
  CHECK(tensor({2}, {1 - most}).element_count() == 2);
  CHECK_THAT(outcome_of([] { tensor({most + 1}); }), is_invalid({"T with shape", "overflows"}));
  CHECK_THAT(outcome_of([] { tensor({1LL << 32, 1LL << 32}, {0, 0}); }), is_invalid({"overflows"}));
  CHECK_THAT(outcome_of([] { tensor({2}, {-most}); }), is_invalid({"T.strides", "overflow"}));
  CHECK_THAT(outcome_of([] { tensor({1}, {INT64_MIN}); }), is_invalid({"T.strides", "overflow"}));
}

TEST_CASE("no tensor that overlaps itself passes as free of overlap") {
  for (int64_t code = 0; code < 15 * 15 * 15; ++code) {
    const Sizes strides{(code % 15) - 7, (code / 15 % 15) - 7, (code / 225) - 7};
    std::set<int64_t> offsets;
    for (int at = 0; at < 12; ++at)
      offsets.insert((at / 6 * strides[0]) + (at / 2 % 3 * strides[1]) + (at % 2 * strides[2]));
    CAPTURE(strides);
    if (offsets.size() < 12) REQUIRE(tensor({2, 3, 2}, strides).may_overlap_itself());
  }
  CHECK_FALSE(tensor({2, 3, 2}, {1, -4, 2}).may_overlap_itself());
  CHECK_FALSE(tensor({1, 3, 1}, {0, 1, 1}).may_overlap_itself());
  CHECK_FALSE(tensor({0, 3}, {0, 0}).may_overlap_itself());
}

TEST_CASE("the parts of a workspace start on cache lines, and the last one ends it") {
  WorkspaceLayout layout;
  const auto first = layout.reserve<float>(33);
  const auto second = layout.reserve<char>(5);
  alignas(float) std::array<char, 261> memory{};
  CHECK(layout.bytes() == memory.size());
  CHECK(static_cast<void*>(first.in(memory.data())) == memory.data());
  CHECK(second.in(memory.data()) - memory.data() == 256);
}

TEST_CASE("a suggestion is the nearest name, or all names where none is near") {
  constexpr std::array<std::string_view, 3> known{"batch", "seqlen_q", "seqlen_k"};
  CHECK(suggest("seq_len_k", known) == "did you mean 'seqlen_k'?");
  CHECK(suggest("BATCH", known) == "did you mean 'batch'?");
  CHECK(suggest("xyz", known) == "choose from batch, seqlen_q, seqlen_k");
  CHECK(suggest("", known) == "choose from batch, seqlen_q, seqlen_k");
}

TEST_CASE("a handle is valid once, though its place is used again") {
  HandleTable<int> table;
  const uint64_t kept = table.insert(std::make_shared<int>(-1));
  std::set<uint64_t> handles{0, kept};
  for (int value = 0; value < 5; ++value) {
    const uint64_t handle = table.insert(std::make_shared<int>(value));
    CHECK(handles.insert(handle).second);
    CHECK(static_cast<uint32_t>(handle) == 1);
    CHECK(*table.find(handle) == value);
    table.erase(handle);
    CHECK_THAT(outcome_of([&] { table.find(handle); }), is_refusal(CK_ERROR_INVALID_HANDLE, {"stale"}));
    CHECK_THAT(outcome_of([&] { table.erase(handle); }), is_refusal(CK_ERROR_INVALID_HANDLE, {"stale"}));
    // The handle that the free place will give out next.
    CHECK_THAT(outcome_of([&] { table.find(handle + (uint64_t{1} << 32)); }),
               is_refusal(CK_ERROR_INVALID_HANDLE, {"did not come"}));
  }
  CHECK(*table.find(kept) == -1);
}

TEST_CASE("an object outlives its handle for as long as it is in use") {
  HandleTable<int> table;
  const uint64_t handle = table.insert(std::make_shared<int>(7));
  std::shared_ptr<int> in_use = table.find(handle);
  const std::weak_ptr<int> watcher = in_use;
  table.erase(handle);
  CHECK_FALSE(watcher.expired());
  in_use.reset();
  CHECK(watcher.expired());
}

}  // namespace
}  // namespace ck::test
