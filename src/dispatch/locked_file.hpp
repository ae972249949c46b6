#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ck {

// The right to replace a file, which one thread of one process has at a time. Readers need no lock: they see
// the old content or the new. Failures throw std::system_error.
class LockedFile {
 public:
  // Refuses a read-only file, makes the folder, and waits some seconds at most. A symbolic link stands for
  // its target.
  explicit LockedFile(const std::filesystem::path& path);

  void replace(std::string_view content) const;

  // Copies the file to a name that nothing has yet, and returns that name.
  [[nodiscard]] std::string keep_copy(std::string_view suffix) const;

 private:
  // An open file. It lets go of a lock even if a forked child still has it open.
  class Descriptor {
   public:
    Descriptor(const std::string& path, int flags);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    const int number;
  };

  std::string path_;
  Descriptor lock_;
};

}  // namespace ck
