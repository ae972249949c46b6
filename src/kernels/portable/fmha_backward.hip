// The instances of the middle backward stage without features.
#include "kernels/portable/entries.hpp"
#include "kernels/portable/fmha_backward.hpp"

namespace ck::portable {
namespace {

template <class Element, int Instance>
struct PlainBackward : Backward<Element, Job::backward, Instance> {};

}  // namespace

void add_backward_entries(std::vector<Entry>& entries) { add_entries<PlainBackward, Job::backward>(entries); }

}  // namespace ck::portable
