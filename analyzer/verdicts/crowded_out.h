// What is not PyTorch's, and stood in a failure's way.
#pragma once
#include "analyzer/model/peers.h"
#include "analyzer/verdicts/finding.h"

namespace gpumemtrace::analyzer {

// A failure that the memory of other processes would have prevented.
std::optional<Finding> find_crowded_out(const Peers& peers, const trace::Trace& trace,
                                        const FailureSummary& failure);

// For another cause: tells of other processes and of the job's other libraries, where they hold much.
void weigh_outsiders(const FailureSummary& failure, Finding& cause);

}  // namespace gpumemtrace::analyzer
