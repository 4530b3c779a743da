// Reads the trace of a running job without taking a lock, so that no commit waits, even for a reader that has
// been suspended. What a commit has overtaken is thrown away.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::trace {

// False for what is not a readable file.
bool is_being_written(const std::filesystem::path& path);

// Nothing if the first commit is yet to come, or if commits overtook each of a few attempts. Throws as
// `read`.
std::optional<Trace> poll_trace(const std::filesystem::path& path, Depth depth);

}  // namespace gpumemtrace::trace
