// Which findings of two runs are the same fault, and whether it became worse.
#pragma once
#include "analyzer/diff/diff.h"

namespace gpumemtrace::analyzer {

// The worst change first.
std::vector<FindingChange> compare_findings(const RunPair& runs, Tolerance tolerance);

}  // namespace gpumemtrace::analyzer
