// Finds and reads the traces and snapshots that a command was given.
#pragma once
#include <functional>
#include <set>

#include "analyzer/model/job.h"

namespace gpumemtrace::analyzer {

using OnProgress = std::function<void(size_t done, size_t all)>;
using Paths = std::vector<std::filesystem::path>;

// Throws if the folder cannot be listed.
std::set<std::filesystem::path> traces_in(const std::filesystem::path& folder);

// The processes of the newest run, by rank and then by time. The runs, and the files that cannot be read, are
// noted in `job`. A folder stands for the *.db files in it. Throws if a path does not exist, or if nothing
// can be read.
Peers survey(const Paths& paths, Job& job, const OnProgress& on_progress);

// The traces come in that order, with native frames named.
Job load_job(const Paths& paths, trace::Depth depth = trace::Depth::kTotals,
             const OnProgress& on_progress = {});

// The same for all the runs together, and it writes the names into each finished trace. Where it cannot, it
// calls `complain`.
Job load_job_and_store_names(const Paths& paths, void (*complain)(std::string_view));

}  // namespace gpumemtrace::analyzer
