#include "trace/liveness.h"

#include <unistd.h>

#include <cstring>
#include <fstream>

#include "trace/format.h"

namespace gpumemtrace::trace {
namespace {

// Several heartbeats, for a slow server and for the difference between two hosts' clocks.
constexpr std::chrono::seconds kLongestSilence{30};

}  // namespace

std::optional<std::string> this_boot_id() {
  std::string id;
  return std::ifstream("/proc/sys/kernel/random/boot_id") >> id ? std::optional(id) : std::nullopt;
}

bool has_locks(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return true;
  struct flock lock = writer_lock();
  const bool answers = fcntl(descriptor, F_GETLK, &lock) == 0;
  close(descriptor);
  return answers;
}

bool has_live_writer(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Error(strerror(errno));
  struct flock lock = writer_lock();
  const bool locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(descriptor);
  return locked;
}

uint32_t count_commits(const std::filesystem::path& path) {
  uint32_t count = 0;
  std::ifstream(path).seekg(kCommitCountAt).read(reinterpret_cast<char*>(&count), sizeof count);
  return be32toh(count);
}

bool is_written_unseen(const std::filesystem::path& path, const Process& process) {
  if (process.boot_id == this_boot_id() && has_locks(path)) return false;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::abs(now - std::chrono::nanoseconds(process.ended_ns())) < kLongestSilence;
}

}  // namespace gpumemtrace::trace
