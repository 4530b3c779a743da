#include "trace/polling.h"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "trace/consistency.h"
#include "trace/copy.h"
#include "trace/liveness.h"
#include "trace/untrusted.h"

namespace gpumemtrace::trace {
namespace {

// From SQLite's file format. A commit changes the file only while it has these bytes locked, and the header,
// with the count of commits, is what it writes first.
constexpr off_t kSharedBytesAt = 0x40000002, kSharedBytes = 510;

constexpr int kAttempts = 4;
constexpr off_t kSmallFile = 64 << 20, kLargestCopy = 256 << 20;

class WatchedFile {
 public:
  explicit WatchedFile(const std::filesystem::path& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
  }
  ~WatchedFile() { close(descriptor_); }
  WatchedFile(const WatchedFile&) = delete;
  WatchedFile& operator=(const WatchedFile&) = delete;

  // Whether the file is whole now. `is_untouched` then tells whether it has stayed so.
  bool await_rest() {
    for (int attempt = 0; attempt < 20; ++attempt) {
      count_ = commit_count();
      if (count_ && is_untouched()) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return false;
  }

  bool is_untouched() const {
    struct flock lock{.l_type = F_RDLCK,
                      .l_whence = SEEK_SET,
                      .l_start = kSharedBytesAt,
                      .l_len = kSharedBytes,
                      .l_pid = 0};
    return fcntl(descriptor_, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK && commit_count() == count_;
  }

  off_t size() const { return std::max<off_t>(0, lseek(descriptor_, 0, SEEK_END)); }

 private:
  std::optional<uint32_t> commit_count() const {
    uint32_t count = 0;
    return pread(descriptor_, &count, sizeof count, kCommitCountAt) == sizeof count ? std::optional(count)
                                                                                    : std::nullopt;
  }

  int descriptor_;
  std::optional<uint32_t> count_;
};

bool load_in_place(const WatchedFile& file, Depth depth, Trace& trace) {
  try {
    UntrustedFile opened(trace.path, Database::Access::kUnlocked);
    load(opened, depth, trace);
  } catch (const Error&) {
    if (file.is_untouched()) throw;
  }
  return file.is_untouched();
}

bool load_untouched_copy(const WatchedFile& file, Depth depth, Trace& trace) {
  const auto copy = open_copy(trace.path, Journal::kIgnore, [&] { return file.is_untouched(); });
  if (copy) load(*copy, depth, trace);
  return copy != nullptr;
}

// Copying a file is much faster than decoding it, so that fits between two commits where a job has many
// sites. But most of a large file is a list of events, which need not be read at all.
bool should_copy(off_t size, Depth depth, int attempt) {
  return depth != Depth::kStatus && (size <= kSmallFile || (size <= kLargestCopy && attempt % 2 == 1));
}

std::optional<Trace> poll_trace_or_throw(const std::filesystem::path& path, Depth depth) {
  WatchedFile file(path);
  for (int attempt = 0; attempt < kAttempts && file.await_rest(); ++attempt) {
    Trace trace;
    trace.path = path;
    const auto load_tables = should_copy(file.size(), depth, attempt) ? load_untouched_copy : load_in_place;
    if (!load_tables(file, depth, trace)) continue;
    trace.running = !trace.process.exited;
    check_consistency(trace);
    return trace;
  }
  return std::nullopt;
}

}  // namespace

bool is_being_written(const std::filesystem::path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored) && access(path.c_str(), R_OK) == 0 && has_live_writer(path);
}

std::optional<Trace> poll_trace(const std::filesystem::path& path, Depth depth) {
  // It is asked again afterwards: a job that is killed in a commit leaves a torn file, and no lock that says
  // so.
  if (is_being_written(path)) {
    try {
      std::optional<Trace> trace = poll_trace_or_throw(path, depth);
      if (is_being_written(path)) return trace;
    } catch (const std::runtime_error& error) {
      if (is_being_written(path)) throw Error(fmt::format("{}: {}", path.string(), error.what()));
    }
  }
  return read(path, depth);
}

}  // namespace gpumemtrace::trace
