#include "conformance/attention/dropout.hpp"

#include <algorithm>

#include "conformance/attention/memory_map.hpp"
#include "support/attribute_list.hpp"

namespace ck::test {

void DropoutStream::set_in(ckplan::Plan& plan) const {
  plan.set_integer(CK_FMHA_DROP_SEED, seed);
  plan.set_integer(CK_FMHA_DROP_OFFSET, offset);
}

HostTensor<float> draw_kept_scores(const Case& problem, const std::string& device, DropoutStream stream) {
  const Case bare{.batch = problem.batch,
                  .heads_q = problem.heads_q,
                  .seqlen_q = problem.seqlen_q,
                  .seqlen_k = problem.seqlen_k,
                  .hdim_q = 8,
                  .features = {.dropout_p = problem.features.dropout_p}};
  const MemoryMap map = map_memory(bare);
  DevicePool pool(device);
  Arena arena(pool, map.slab_bytes);
  ckplan::Plan plan("fmha_fwd", device, AttributeList(attributes_of(bare)).attributes());
  for (const Slot slot : {CK_FMHA_Q, CK_FMHA_K, CK_FMHA_V}) arena.fill(map.views.at(slot), 0);
  for (const Slot slot : {CK_FMHA_Q, CK_FMHA_K, CK_FMHA_V, CK_FMHA_O, CK_FMHA_LSE, CK_FMHA_RANDVAL}) {
    plan.set_tensor(slot, arena.pointer(map.views.at(slot)));
  }
  stream.set_in(plan);
  arena.upload();
  plan.execute();
  arena.download();
  return arena.accept(map.views.at(CK_FMHA_RANDVAL));
}

}  // namespace ck::test
