// Linked into every test program, so that one run by hand keeps away from the user's tuning cache too.
#include <cstdlib>

namespace {

[[maybe_unused]] const int switched_off = setenv("CKPLAN_TUNING_CACHE", "off", 1);

}  // namespace
