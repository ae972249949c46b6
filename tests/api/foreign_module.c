/* A GPU module from another build. The library must refuse it before calling anything else in it. */
#include <stdlib.h>

/* NOLINTBEGIN(misc-use-internal-linkage): the library looks them up by name */
const char* ck_module_build(void) { return "another build"; }

void ck_module_devices(void* devices) {
  (void)devices;
  abort();
}
/* NOLINTEND(misc-use-internal-linkage) */
