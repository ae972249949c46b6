// The instances of the middle backward stage with every feature.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_backward.hpp"

namespace ck::portable {
namespace {

template <class Element, int Instance>
struct GeneralBackward : Backward<Element, Job::general_backward, Instance> {};

}  // namespace

void add_general_backward_entries(std::vector<Entry>& entries) {
  add_entries<GeneralBackward, Job::general_backward>(entries);
}

}  // namespace ck::portable
