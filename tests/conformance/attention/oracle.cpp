#include "conformance/attention/oracle.hpp"

#include "conformance/attention/formula.hpp"
#include "conformance/attention/inputs.hpp"
#include "conformance/attention/operands.hpp"

namespace ck::test {
namespace {

// One head of keys and values, with the queries of all the heads that share it stacked below each other.
class Group {
 public:
  Group(const Case& problem, int64_t batch, int64_t head)
      : problem_(problem),
        batch_(batch),
        head_(head),
        queries_(problem.queries(batch)),
        keys_(problem.keys(batch)) {}

  // Where row `i` of the group's matrix lies in a tensor. An axis of length 1 is broadcast.
  [[nodiscard]] Axes row_in(Kind kind, const Axes& shape, int64_t i) const {
    if (kind == Kind::keys) return {batch_, keys_.start + i, head_, 0};
    const int64_t query = i % queries_.length;
    const int64_t head = (head_ * heads()) + (i / queries_.length);
    if (is_per_token(kind)) return {batch_, queries_.start + query, head, 0};
    return {batch_, query % shape[position_axis], head % shape[head_axis], 0};
  }

  // A matrix of `absent` stands for a tensor that the case doesn't have.
  [[nodiscard]] Matrix<double> gather(Slot slot, const HostTensor<float>* tensor, double absent) const {
    const Kind kind = kind_of(problem_, slot);
    const Axes shape = shape_of(problem_, slot);
    const int64_t rows = kind == Kind::keys ? keys_.length : heads() * queries_.length;
    Matrix<double> matrix(rows, kind == Kind::scores ? keys_.length : shape[channel_axis],
                          [&](int64_t, int64_t) { return absent; });
    for (int64_t i = 0; i < rows && tensor != nullptr && matrix.columns() > 0; ++i) {
      std::copy_n(tensor->row(row_in(kind, shape, i)).begin(), matrix.columns(), &matrix(i, 0));
    }
    return matrix;
  }

  [[nodiscard]] Inputs<double> gather_inputs(const Reference& reference, const Matrix<double>& kept) const {
    const auto input = [&](Slot slot, double absent = 0) {
      return gather(slot, reference.inputs.contains(slot) ? &reference.inputs.at(slot) : nullptr, absent);
    };
    return {.q = input(CK_FMHA_Q),
            .k = input(CK_FMHA_K),
            .v = input(CK_FMHA_V),
            .d_o = input(CK_FMHA_DO),
            .bias = whole_bias(input(CK_FMHA_BIAS), input(CK_FMHA_MASK, 1)),
            .kept = kept.map([&](double is_kept) { return is_kept / (1 - problem_.features.dropout_p); }),
            .sinks = input(CK_FMHA_SINKS, -HUGE_VAL),
            .d_lse = input(CK_FMHA_DLSE),
            .scale = problem_.scale.value_or(1 / std::sqrt(problem_.hdim_q)),
            .softcap = problem_.features.softcap};
  }

 private:
  [[nodiscard]] int64_t heads() const { return problem_.heads_q / problem_.heads_k; }

  // The window, MASK and either kind of bias, as one matrix to add.
  [[nodiscard]] Matrix<double> whole_bias(const Matrix<double>& bias, const Matrix<double>& is_shown) const {
    const Mask& mask = problem_.mask;
    const int64_t offset =
        mask.kind == "top_left" || mask.kind == "generic" ? 0 : keys_.length - queries_.length;
    return {is_shown.rows(), is_shown.columns(), [&](int64_t i, int64_t key) {
              const int64_t ahead = key - (i % queries_.length) - offset;
              const bool is_in_window =
                  (mask.left == -1 || ahead >= -mask.left) && (mask.right == -1 || ahead <= mask.right);
              if (!is_in_window || is_shown(i, key) == 0) return -HUGE_VAL;
              if (problem_.features.bias == Bias::alibi)
                return -bias(i, 0) * static_cast<double>(std::abs(ahead));
              return bias(i, key);
            }};
  }

  const Case& problem_;
  int64_t batch_;
  int64_t head_;
  Extent queries_;
  Extent keys_;
};

// One element of an output. Those of DBIAS and DSINKS may have shares from many rows and groups.
struct Tally {
  double exact = 0;
  double yardstick = 0;
  double squared_errors = 0;
  double terms = 0;

  void add(double exact_share, double yardstick_share, double absolute_terms) {
    const double error = error_between(yardstick_share, exact_share);
    exact += exact_share;
    yardstick += yardstick_share;
    squared_errors += error * error;
    terms += absolute_terms;
  }

  // The shares' errors can cancel by luck, which would decide the bound of an output with few elements. So
  // their sum counts as no less than it is on average.
  [[nodiscard]] double yardstick_error() const {
    return std::max(error_between(yardstick, exact), std::sqrt(squared_errors));
  }
};

using Tallies = std::map<Slot, HostTensor<Tally>>;

void add_group(const Case& problem, const Group& group, const Reference& reference,
               const HostTensor<float>& kept_scores, Tallies& tallies) {
  const Matrix<double> kept =
      group.gather(CK_FMHA_RANDVAL, problem.features.dropout_p > 0 ? &kept_scores : nullptr, 1);
  const Inputs<double> inputs = group.gather_inputs(reference, kept);
  const auto exact = attend(inputs, [](double value) { return value; });
  const auto yardstick = attend(inputs.map<float>([](const auto& matrix) { return Matrix<float>(matrix); }),
                                [&](float value) { return round_to(problem.type, value); });
  const auto terms = sum_terms(inputs, exact);

  const auto record = [&](Slot slot, const Matrix<double>& right, const auto& plain, const auto& sums) {
    if (!tallies.contains(slot) || right.columns() == 0) return;
    HostTensor<Tally>& tensor = tallies.at(slot);
    const Kind kind = kind_of(problem, slot);
    for (int64_t i = 0; i < right.rows(); ++i) {
      const std::span<Tally> row = tensor.row(group.row_in(kind, tensor.shape(), i));
      for (int64_t j = 0; j < right.columns(); ++j)
        row[row.size() == 1 ? 0 : j].add(right(i, j), plain(i, j), sums(i, j));
    }
  };
  record(CK_FMHA_O, exact.o, yardstick.o, terms.o);
  record(CK_FMHA_LSE, exact.lse, yardstick.lse, terms.lse);
  record(CK_FMHA_D, exact.d, yardstick.d, terms.d);
  record(CK_FMHA_DQ, exact.dq, yardstick.dq, terms.dq);
  record(CK_FMHA_DK, exact.dk, yardstick.dk, terms.dk);
  record(CK_FMHA_DV, exact.dv, yardstick.dv, terms.dv);
  record(CK_FMHA_RANDVAL, kept, kept, kept);
#pragma omp critical
  {
    record(CK_FMHA_DBIAS, exact.d_bias, yardstick.d_bias, terms.d_bias);
    record(CK_FMHA_DSINKS, exact.d_sinks, yardstick.d_sinks, terms.d_sinks);
  }
}

void add_output(Slot slot, const HostTensor<Tally>& tallies, Reference& reference) {
  Expectation expected{.exact = HostTensor<double>(tallies.shape()),
                       .is_gradient = slot != CK_FMHA_O && slot != CK_FMHA_LSE};
  std::vector<bool>& is_empty_sum = reference.is_empty_sum[slot];
  for (size_t at = 0; const Tally& tally : tallies.values()) {
    expected.exact.values()[at++] = tally.exact;
    expected.yardstick_error = std::max(expected.yardstick_error, tally.yardstick_error());
    expected.term_sum = std::max(expected.term_sum, tally.terms);
    is_empty_sum.push_back(tally.exact == 0 && tally.terms == 0);
  }
  reference.outputs[slot] = std::move(expected);
}

}  // namespace

Reference make_reference(const Case& problem, int seed, const HostTensor<float>& kept_scores) {
  constexpr std::array input_slots{CK_FMHA_Q,    CK_FMHA_K,    CK_FMHA_V,     CK_FMHA_DO,
                                   CK_FMHA_BIAS, CK_FMHA_MASK, CK_FMHA_SINKS, CK_FMHA_DLSE};
  Reference reference;
  Tallies tallies;
  for (const Slot slot : slots_of(problem)) {
    if (std::ranges::count(input_slots, slot) > 0) {
      reference.inputs[slot] = make_input(problem, slot, seed);
    } else if (slot != CK_FMHA_DQ_ACC && kind_of(problem, slot) != Kind::integers) {
      tallies[slot] = HostTensor<Tally>(distinct_shape(problem, slot));
    }
  }
  const size_t sequences = problem.group ? problem.batch : distinct_shape(problem, CK_FMHA_K)[batch_axis];
  const size_t groups = sequences * problem.heads_k;
#pragma omp taskloop shared(problem, reference, kept_scores, tallies)
  for (size_t index = 0; index < groups; ++index) {
    const auto group = static_cast<int64_t>(index);
    add_group(problem, {problem, group / problem.heads_k, group % problem.heads_k}, reference, kept_scores,
              tallies);
  }
  for (const auto& [slot, tensor] : tallies) add_output(slot, tensor, reference);
  return reference;
}

}  // namespace ck::test
