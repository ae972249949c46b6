// Any bytes as the tuning cache. No file makes a plan fail, and saving loses no entry.
#include <unistd.h>

#include <fstream>

#include "dispatch/tuning_file.hpp"
#include "sanitized/checks.hpp"
#include "support/temporary_folder.hpp"

namespace {

using namespace ck::test;

// The problem that the seed has an entry for.
void plan_with(const std::string& folder) {
  static bool is_odd = false;  // the file is read again only under another path
  is_odd = !is_odd;
  setenv("CKPLAN_TUNING_CACHE", (folder + (is_odd ? "/cache" : "/./cache")).c_str(), 1);
  const std::array attributes{ck_word("dtype", "fp32"), ck_int("m", 8), ck_int("n", 8), ck_int("k", 64)};
  ck_plan plan = 0;
  require_ok(ck_plan_create("gemm", "cuda:0", attributes.data(), attributes.size(), &plan));
  require_ok(ck_plan_destroy(plan));
}

void save_beside(const ck::TuningFile& before, const std::string& path) {
  const ck::TuningKey key{"m=1", "gemm", "new"};
  if (!ck::add_to_tuning_file(path, key, {"kernel", {{"split_k", 2}}}, 1).is_saved) {
    require(before.warning.find("newer release") != std::string::npos,
            "only a newer format to be left alone");
    return;
  }
  unlink((path + ".damaged-1").c_str());
  const ck::TuningFile after = ck::read_tuning_file(path);
  require(after.warning.empty() && after.winners.contains(key), "the new entry to be there");
  for (const auto& [old_key, winner] : before.winners) {
    const ck::Winner& kept = after.winners.at(old_key);
    require(old_key == key || (kept.kernel == winner.kernel && kept.settings == winner.settings),
            "the old entries to be as they were");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const TemporaryFolder folder(in_memory);
  const std::string path = folder.path() / "cache";
  std::ofstream(path).write(reinterpret_cast<const char*>(bytes), static_cast<std::streamsize>(size));
  const ck::TuningFile file = ck::read_tuning_file(path);
  if (!file.winners.empty()) plan_with(folder.path());
  if (file.warning.empty() || size % 8 == 0) save_beside(file, path);
  return 0;
}
