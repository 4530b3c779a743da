// Gives the native frames of a job their functions and lines.
#pragma once
#include "analyzer/symbols/stored_names.h"
#include "trace/reader.h"

namespace gpumemtrace::analyzer::symbols {

// Each inlined function becomes a node of its stack, and all calls on one line share one frame. A trace
// gets a notice where the user's own binary cannot be named. Returns each trace's names, for storing.
std::vector<NamesByFrame> name_native_frames(std::vector<trace::Trace>& job);

}  // namespace gpumemtrace::analyzer::symbols
