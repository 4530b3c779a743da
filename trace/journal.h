// A job that was killed in a commit leaves a journal to roll back, which takes write access.
#pragma once
#include "trace/temporary_folder.h"

namespace gpumemtrace::trace {

// Returns the copy of the trace. The journal goes first: if it has gone by then, its commit is complete.
inline std::filesystem::path copy_with_journal(const std::filesystem::path& path,
                                               const TemporaryFolder& folder) {
  namespace fs = std::filesystem;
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
