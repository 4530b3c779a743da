// The traces that a command was given, one for each process.
#pragma once
#include <vector>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

using Job = std::vector<trace::Trace>;

// A folder stands for the *.db files in it. The traces come in the order of their ranks.
Job load_job(const std::vector<std::filesystem::path>& paths);

}  // namespace gpumemtrace::analyzer
