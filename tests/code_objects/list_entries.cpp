// Prints the name, the symbol and the dynamic LDS of every kernel in the HIP module. It is linked with the
// module's compiled kernels, and takes the runtime's place when they register themselves.
#include <iostream>
#include <map>

#include "kernels/modules/portable_group.hpp"

namespace {

std::map<const void*, std::string>& symbols() {
  static std::map<const void*, std::string> by_handle;
  return by_handle;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): the names that clang's code calls
extern "C" {
void __hipRegisterFunction(void* /*binary*/, const void* handle, const char* symbol) {
  symbols()[handle] = symbol;
}
void* __hipRegisterFatBinary() { return &symbols(); }
void __hipUnregisterFatBinary() {}
void __hipPopCallConfiguration() { std::abort(); }
void hipLaunchKernel() { std::abort(); }
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)

int main() {
  for (const ck::Entry& entry : ck::portable_group(nullptr).entries) {
    std::cout << entry.name << ' ' << symbols()[entry.function] << ' ' << entry.shared_bytes << '\n';
  }
}
