// Whether a file's text can be what a code object was compiled from. Compiling it again would tell for
// certain, but that takes the GIL, and calls the job's audit hooks and warning filters.
#pragma once
#include <span>
#include <string_view>

#include "preload/stacks/running_lines.h"

namespace gpumemtrace::recorder {

// Every instruction must find its name or constant in its place. From Python 3.11 a place has columns.
bool is_source_of(const stacks::Code& code, std::span<const std::string_view> lines);

}  // namespace gpumemtrace::recorder
