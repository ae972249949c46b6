// What a GPU module knows of the kernels that were compiled into it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ck {

// A compiled kernel, under the name that its launches use.
struct Entry {
  std::string name;
  const void* function = nullptr;
  size_t shared_bytes = 0;
};

// Kernels that were compiled for the same architectures.
struct EntryGroup {
  bool (*serves)(std::string_view architecture) = nullptr;
  std::vector<Entry> entries;
};

struct ModuleContents {
  std::string_view architectures;  // all that any group serves, in words
  std::vector<EntryGroup> groups;
};

}  // namespace ck
