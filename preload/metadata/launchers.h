// What the launcher's variables say of this process's place in its job. See docs/reference/clusters.md.
#pragma once
#include "trace/rows.h"

namespace gpumemtrace::recorder {

// Call it when the GPU is first used: a launcher that forks sets its variables after start-up.
void add_place_in_job(trace::Process& process);

// What the launcher calls the job. Empty if this process is no rank.
std::string job_of_ranks();

}  // namespace gpumemtrace::recorder
