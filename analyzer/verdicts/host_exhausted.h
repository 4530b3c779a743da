// What the host's memory means for the job: its end, and which remedies there is room for.
#pragma once
#include "analyzer/verdicts/finding.h"

namespace gpumemtrace::analyzer {

// A process that stopped while the host or its cgroup was nearly full.
std::optional<Finding> find_host_exhausted(const trace::Trace& trace);

// Rewords the remedies that would move more to the host than it has room for.
void keep_to_hosts_room(const trace::Trace& trace, Finding& finding);

}  // namespace gpumemtrace::analyzer
