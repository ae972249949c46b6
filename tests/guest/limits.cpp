// The limits of docs/limits.md, under a cap on memory and processor time. At a limit there is a plan, and
// past it a refusal that names the cause.
#include <sys/resource.h>

#include <string>
#include <vector>

#include "support/attribute_list.hpp"
#include "support/require.hpp"

namespace ck::test {
namespace {

struct Limit {
  const char* op;
  std::string others;
  std::string name;
  int64_t most;
};

ck_status plan(const char* op, const char* device, const std::vector<ck_attribute>& attributes) {
  ck_plan made = 0;
  const ck_status status = ck_plan_create(op, device, attributes.data(), attributes.size(), &made);
  return status == CK_OK ? ck_plan_destroy(made) : status;
}

std::vector<Limit> limits() {
  const std::string attention = "dtype=bf16 batch=1 nhead_q=1 seqlen_q=1 seqlen_k=1 hdim_q=64 ";
  const std::string product = "dtype=bf16 m=8 n=8 k=1024 ";
  const std::string layer = "dtype=bf16 tokens=1 n=4 channels=64 ";
  std::vector<Limit> all{{"gemm", product, "m", 1 << 30},
                         {"gemm", product, "n", 1 << 30},
                         {"gemm", product, "k", 1 << 30},
                         {"gemm", product, "batch", 1 << 30},
                         {"gemm", product, "split_k", 1024},
                         {"grouped_gemm", product, "groups", 1 << 16},
                         {"grouped_gemm", product + "form=ragged_m ", "groups", 1 << 16},
                         {"grouped_gemm", product + "form=ragged_k ", "groups", 1 << 16}};
  for (const char* op : {"fmha_fwd", "fmha_bwd"}) {
    all.insert(all.end(), {{op, attention + "mask=top_left ", "seqlen_q", 1 << 29},
                           {op, attention + "mask=bottom_right ", "seqlen_k", 1 << 29},
                           {op, attention + "mode=group total_k=1 ", "total_q", INT32_MAX},
                           {op, attention, "batch", INT32_MAX},
                           {op, attention, "nhead_q", INT32_MAX},
                           {op, attention, "hdim_q", 256}});
  }
  for (const char* op : {"mhc_post_pre", "mhc_post_pre_bwd"}) {
    all.insert(all.end(), {{op, layer, "tokens", 1 << 30},
                           {op, layer, "channels", 1 << 27},
                           {op, layer, "n", 8},
                           {op, layer, "sinkhorn_iters", 100}});
  }
  return all;
}

void try_limit(const Limit& limit, const std::string& device) {
  const auto plan_with = [&](int64_t value) {
    const AttributeList list(limit.others + limit.name + "=" + std::to_string(value));
    return plan(limit.op, device.c_str(), list.attributes());
  };
  // A GPU's grid may end sooner, but not below the sizes that the manual promises.
  const ck_status status = plan_with(limit.most);
  if (status == CK_ERROR_UNSUPPORTED && device != "cpu") {
    require_ok(plan_with(std::min<int64_t>(limit.most, 1 << 22)));
  } else {
    require_ok(status);
  }
  for (const int64_t past : {limit.most + 1, INT64_MAX}) require_refusal(plan_with(past), {limit.name});
}

// No length is trusted before it is checked: these lists have one entry.
void try_lengths() {
  const int64_t one = 1;
  for (const size_t length : {(size_t{1} << 20) + 1, size_t{1} << 40, SIZE_MAX}) {
    require_refusal(plan("grouped_gemm", "cpu", {ck_list("group_m", &one, length)}), {"1048576 is the most"});
    const ck_attribute attribute = ck_int("m", 1);
    ck_plan made = 0;
    require_refusal(ck_plan_create("gemm", "cpu", &attribute, length, &made), {"at most 65536"});
  }
  const std::string endless(size_t{16} << 20, 'x');
  require_refusal(plan(endless.c_str(), "cpu", {}), {"no op"});
  require_refusal(plan("gemm", "cpu", {ck_int(endless.c_str(), 1)}), {"no attribute"});
}

void try_tensor_bytes() {
  const auto plan_with = [](const std::string& n) {
    return plan("gemm", "cpu", AttributeList("dtype=fp32 k=1 m=8388608 n=" + n).attributes());
  };
  require_ok(plan_with("8388608"));
  require_refusal(plan_with("8388609"), {"2^48 bytes"});
}

}  // namespace
}  // namespace ck::test

int main() {
  using namespace ck::test;
  const rlimit bytes{256 << 20, 256 << 20};
  const rlimit seconds{20, 20};
  require(setrlimit(RLIMIT_DATA, &bytes) == 0 && setrlimit(RLIMIT_CPU, &seconds) == 0, "the caps to be set");
  for (const char* device : {"cpu", "cuda:sm_90", "cuda:sm_80", "hip:gfx942"}) {
    for (const Limit& limit : limits()) try_limit(limit, device);
  }
  try_lengths();
  try_tensor_bytes();
}
