// Memory that PyTorch has reserved, and that no tensor uses or can use.
#pragma once
#include "analyzer/verdicts/finding.h"

namespace gpumemtrace::analyzer {

bool has_fixed_segments(const trace::Trace& trace);
Remedy expandable_segments(int64_t idle_bytes);

std::optional<Finding> find_fragmentation(const trace::Trace& trace, const FailureSummary& failure);

// Reserved memory that peaks at several times the tensors.
std::optional<Finding> find_fragmentation(const trace::Trace& trace, const trace::LayerTotals& tensors);

}  // namespace gpumemtrace::analyzer
