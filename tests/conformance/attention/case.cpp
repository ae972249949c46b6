#include "conformance/attention/case.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "conformance/attention/operands.hpp"

namespace ck::test {
namespace {

std::string feature_attributes(const Features& features) {
  std::ostringstream text;
  if (features.bias != Bias::none)
    text << " bias=" << (features.bias == Bias::alibi ? "alibi" : "elementwise");
  if (features.bias == Bias::fp32) text << " bias_dtype=fp32";
  if (features.has_bias_grad) text << " has_bias_grad=1";
  if (features.hidden != Hidden::no_mask) text << " has_mask_tensor=1";
  if (features.softcap > 0) text << " softcap=" << features.softcap;
  if (features.has_sinks) text << " has_sinks=1";
  if (features.has_dlse) text << " has_dlse=1";
  if (features.dropout_p > 0) text << " dropout_p=" << features.dropout_p;
  if (features.has_rng_state) text << " has_rng_state=1";
  if (features.is_deterministic) text << " is_deterministic=1";
  return text.str();
}

std::ostream& operator<<(std::ostream& out, const Packing& packing) {
  for (const int length : packing.lengths) out << length << ',';
  return out << "gap:" << packing.gap << ",trailing:" << packing.trailing;
}

}  // namespace

int Packing::start(int64_t sequence) const {
  return std::accumulate(lengths.begin(), lengths.begin() + sequence, gap * static_cast<int>(sequence + 1));
}

Extent Case::queries(int64_t sequence) const {
  return group ? Extent{group->q.start(sequence), group->q.lengths[sequence]} : Extent{0, seqlen_q};
}

Extent Case::keys(int64_t sequence) const {
  return group ? Extent{group->k.start(sequence), group->k.lengths[sequence]} : Extent{0, seqlen_k};
}

std::string attributes_of(const Case& problem) {
  std::ostringstream text;
  text << "dtype=" << traits_of(problem.type).name << " batch=" << problem.batch
       << " nhead_q=" << problem.heads_q << " nhead_k=" << problem.heads_k << " seqlen_q=" << problem.seqlen_q
       << " seqlen_k=" << problem.seqlen_k << " hdim_q=" << problem.hdim_q << " hdim_v=" << problem.hdim_v
       << " mask=" << problem.mask.kind;
  if (problem.mask.kind != "none")
    text << " window_left=" << problem.mask.left << " window_right=" << problem.mask.right;
  if (problem.alignment != Case{}.alignment) text << " alignment=" << problem.alignment;
  if (problem.group)
    text << " mode=group total_q=" << problem.group->q.total() << " total_k=" << problem.group->k.total();
  return text.str() + feature_attributes(problem.features);
}

std::string describe(const Case& problem) {
  constexpr std::array data_names{"normal", "rising", "falling", "spikes", "opposed", "anchor"};
  constexpr std::array bias_names{"", " bias:zero", " bias:holes", " slopes:negative"};
  constexpr std::array hidden_names{"", " hides:holes", " hides:all_but_corner", " hides:nan_keys",
                                    " hides:nan_keys_past_diagonal"};
  constexpr std::array axis_names{"batch", "position", "head", "channel"};
  std::ostringstream text;
  text << attributes_of(problem) << " data:" << data_names[static_cast<size_t>(problem.data)];
  text << bias_names[static_cast<size_t>(problem.features.bias_data)]
       << hidden_names[static_cast<size_t>(problem.features.hidden)];
  if (problem.group) text << " queries:" << problem.group->q << " keys:" << problem.group->k;
  if (problem.scale) text << " scale:" << *problem.scale;
  for (const Slot slot : slots_of(problem)) {
    if (!problem.layouts.contains(slot)) continue;
    const Layout& layout = problem.layouts.at(slot);
    text << ' ' << name_of(slot) << ':' << layout.name;
    if (layout.multiple > 1) text << '/' << layout.multiple;
  }
  if (problem.is_packed) text << " packed";
  if (problem.far_axis) text << " far:" << axis_names[*problem.far_axis];
  for (const auto& [slot, list] : problem.bad_lists) {
    text << ' ' << name_of(slot) << ':';
    for (const int value : list) text << value << ',';
  }
  if (problem.executions > 1) text << " executions:" << problem.executions;
  return text.str();
}

Case scaled_down(Case problem, double work_limit) {
  const auto whole_tiles = [](double size, double tile) { return std::ceil(size / tile) * tile; };
  const auto work = [&] {
    double scores = 0;
    for (int sequence = 0; sequence < (problem.group ? problem.batch : 1); ++sequence) {
      scores += whole_tiles(problem.queries(sequence).length, 128) *
                whole_tiles(problem.keys(sequence).length, 128);
    }
    return scores * (problem.group ? 1 : problem.batch) * problem.heads_q *
           (whole_tiles(problem.hdim_q, 32) + whole_tiles(problem.hdim_v, 32));
  };
  const double weight = problem.executions * (problem.is_plain() ? 1 : 3) *
                        (problem.features.is_deterministic ? 6 : 1) * (problem.is_forward_only ? 0.125 : 1);
  const auto is_over = [&] { return weight * work() > work_limit; };
  while (is_over() && problem.batch > 1) {
    problem.batch /= 2;
    if (!problem.group) continue;
    problem.group->q.lengths.resize(problem.batch);
    problem.group->k.lengths.resize(problem.batch);
  }
  const int group_size = problem.heads_q / problem.heads_k;
  while (is_over() && problem.heads_k > 1) {
    problem.heads_k /= 2;
    problem.heads_q = problem.heads_k * group_size;
  }
  return problem;
}

}  // namespace ck::test
