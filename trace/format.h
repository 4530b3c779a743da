// How a trace is told from other files, and a finished one from one that is being written.
#pragma once
#include <fcntl.h>

#include <chrono>
#include <cstdint>
#include <stdexcept>

namespace gpumemtrace::trace {

constexpr int64_t kApplicationId = 0x474d5452;  // "GMTR", in SQLite's header
constexpr int64_t kFormatVersion = 6;           // SQLite's user_version
constexpr int64_t kOldestFormat = 4;            // that was released

constexpr off_t kCommitCountAt = 24;  // in SQLite's header

// The writer holds this lock while it lives, and the kernel drops it however the job ends. SQLite's own
// locks lie far beyond this byte.
inline struct flock writer_lock() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1, .l_pid = 0};
}

constexpr int64_t kEventsBeforeFailure = 256;

// The writer commits at least this often, even if the job is idle.
constexpr std::chrono::seconds kHeartbeat{2};

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace gpumemtrace::trace
