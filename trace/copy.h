// Reads a trace through a private copy, where it may change meanwhile or cannot be rolled back in place.
#pragma once
#include <functional>
#include <memory>

#include "trace/untrusted.h"

namespace gpumemtrace::trace {

// A job that was killed in a commit leaves a journal to roll back, which takes write access.
enum class Journal { kIgnore, kRollBack };

// Null unless `is_unchanged` holds once the file is copied. The copy has no name, so nothing is left behind.
std::unique_ptr<UntrustedFile> open_copy(const std::filesystem::path& path, Journal journal,
                                         const std::function<bool()>& is_unchanged);

// Tries until a copy falls between two commits.
std::unique_ptr<UntrustedFile> open_rolled_back_copy(const std::filesystem::path& path);

}  // namespace gpumemtrace::trace
