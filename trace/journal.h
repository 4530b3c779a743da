// A job that was killed in a commit leaves a journal to roll back, which takes write access.
#pragma once
#include "trace/temporary_folder.h"

namespace gpumemtrace::trace {

// Returns the copy of the trace.
inline std::filesystem::path copy_with_journal(const std::filesystem::path& path,
                                               const TemporaryFolder& folder) {
  namespace fs = std::filesystem;
  for (const std::string suffix : {"", "-journal"}) {
    const fs::path copy = folder.path() / ("trace" + suffix);
    fs::copy_file(fs::canonical(path).string() + suffix, copy);
    fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
  }
  return folder.path() / "trace";
}

}  // namespace gpumemtrace::trace
