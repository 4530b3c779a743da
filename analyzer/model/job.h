// The traces that a command was given, one for each process.
#pragma once
#include <vector>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

using Job = std::vector<trace::Trace>;

// A folder stands for the *.db files in it. The traces come in the order of their ranks, with native frames
// named.
Job load_job(const std::vector<std::filesystem::path>& paths, trace::Depth depth = trace::Depth::kTotals);

// The same, and it writes the names into each finished trace. Where it cannot, it calls `complain`.
Job load_job_and_store_names(const std::vector<std::filesystem::path>& paths,
                             void (*complain)(std::string_view));

}  // namespace gpumemtrace::analyzer
