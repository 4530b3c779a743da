// The same cause on many ranks or devices is one finding.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// Each keeps the figures of the rank that failed first or else of the worst, and the most important leads.
std::vector<Finding> merge_alike(const Summary& summary, std::vector<Finding> findings);

}  // namespace gpumemtrace::analyzer
