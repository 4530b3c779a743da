// Weighs the verdicts against each other, so that each cause is told once.
#pragma once
#include "analyzer/model/peers.h"
#include "analyzer/verdicts/finding.h"
#include "analyzer/verdicts/suppressions.h"

namespace gpumemtrace::analyzer {

struct Diagnosis {
  std::vector<Finding> findings, unclear_growth;
};

// `fatal` is the failure that the process did not survive. It and `suppressions` may be null.
Diagnosis diagnose(const Peers& peers, const trace::Trace& trace, const FailureSummary* fatal,
                   Suppressions* suppressions);

}  // namespace gpumemtrace::analyzer
