// Copies each Python frame's line of source into the trace. The trace then reads the same on another machine
// and after an edit, and the analyzer never has to open a Python file.
#pragma once
#include <filesystem>

#include "trace/rows.h"

namespace gpumemtrace::recorder {

void add_source_lines(std::vector<trace::Frame>& frames, const std::filesystem::path& start_folder);

}  // namespace gpumemtrace::recorder
