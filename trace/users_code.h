// Tells the user's own Python code from libraries, and from what they generate.
#pragma once
#include <cstring>

#include "trace/installed_path.h"
#include "trace/rows.h"

namespace gpumemtrace::trace {

// The file of the frames that stand for what a PyTorch snapshot does not tell.
constexpr std::string_view kSnapshotFile = "<snapshot>", kBeforeHistory = "the time before its history";

// Wherever its cache is, it names a file by a hash, in a folder named by two letters of that: "ab/cab….py".
constexpr bool is_written_by_inductor(std::string_view file) {
  constexpr size_t kFolder = 2, kHash = 52;
  constexpr std::string_view kEnding = ".py";
  constexpr size_t kTail = 1 + kFolder + 1 + kHash + kEnding.size();
  if (file.size() < kTail || !file.ends_with(kEnding)) return false;
  const std::string_view tail = file.substr(file.size() - kTail), hash = tail.substr(kFolder + 2, kHash);
  return tail[0] == '/' && tail[kFolder + 1] == '/' && hash[0] == 'c' &&
         tail.substr(1, kFolder) == hash.substr(1, kFolder) &&
         hash.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == std::string_view::npos;
}

inline bool is_users_python(const Frame& frame) {
  const std::string_view file = frame.file;
  // string::find stops at every slash, and each frame of each site is asked about.
  const auto has_part = [&](const char* part) { return std::strstr(frame.file.c_str(), part) != nullptr; };
  if (installed_path(file) || has_part("/lib/python3.") || has_part("/lib64/python3.")) return false;
  // Code that Python, IPython or PyTorch made up as it ran. "<string>" is a dataclass's constructor, but also
  // `python -c`.
  const bool is_generated = (file == "<string>" && frame.function == "__init__") ||
                            file.starts_with("<frozen ") || file.starts_with("<gpumemtrace>") ||
                            file.starts_with("<eval_with_key>") || file.starts_with("<timed e") ||
                            file.starts_with("<magic-timeit") || has_part("/torchinductor_") ||
                            is_written_by_inductor(file) || file == kSnapshotFile;
  return !is_generated;
}

}  // namespace gpumemtrace::trace
