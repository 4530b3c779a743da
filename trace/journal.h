// A job that was killed in a commit leaves a journal to roll back, which takes write access.
#pragma once
#include "trace/format.h"
#include "trace/temporary_folder.h"

namespace gpumemtrace::trace {

// Returns the copy of the trace. The journal goes first: if it has gone by then, its commit is complete.
inline std::filesystem::path copy_with_journal(const std::filesystem::path& path,
                                               const TemporaryFolder& folder) {
  namespace fs = std::filesystem;
  // A journal holds each of the trace's pages once at most.
  constexpr uintmax_t kSlack = 16 << 20;
  std::error_code absent;
  const uintmax_t journal_bytes = fs::file_size(fs::canonical(path).string() + "-journal", absent);
  if (!absent && journal_bytes > 2 * fs::file_size(path) + kSlack)
    throw Error(
        "the -journal file beside it is far larger than the trace: one of them is damaged or cut short");
  for (const std::string suffix : {"-journal", ""}) {
    const fs::path original = fs::canonical(path).string() + suffix,
                   copy = folder.path() / ("trace" + suffix);
    std::error_code error;
    if (fs::copy_file(original, copy, error)) {
      fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
    } else if (suffix.empty() || error != std::errc::no_such_file_or_directory) {
      throw fs::filesystem_error("cannot copy", original, copy, error);
    }
  }
  return folder.path() / "trace";
}

}  // namespace gpumemtrace::trace
