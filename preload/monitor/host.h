// Reads the memory of the host, of this process, and of the cgroup that limits it.
#pragma once
#include <filesystem>

#include "trace/rows.h"

namespace gpumemtrace::monitor {

class Host {
 public:
  // `root` holds proc/ and sys/.
  explicit Host(std::filesystem::path root = "/");

  // Empty without /proc.
  std::optional<trace::HostMemory> read() const;

 private:
  struct CgroupFiles;
  void find_tightest_cgroup(const std::filesystem::path& mount, std::filesystem::path group,
                            const CgroupFiles& files);

  const std::filesystem::path root_;
  std::filesystem::path cgroup_;
  const CgroupFiles* files_ = nullptr;
  int64_t limit_ = int64_t{1} << 48;  // version 1 writes "no limit" as a larger number
};

// Whether the main thread has ended, and only this many others have not.
bool has_only_threads(int count);

}  // namespace gpumemtrace::monitor
