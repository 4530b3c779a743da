// One device fills while others empty or stay idle.
#pragma once
#include "analyzer/model/peers.h"
#include "analyzer/verdicts/finding.h"

namespace gpumemtrace::analyzer {

// A call that gathered a model from several devices or, at `failure`, from any other.
std::optional<Finding> find_move(const trace::Trace& trace, const FailureSummary* failure);

// A failure while the job's other devices have room for what is lacking.
std::optional<Finding> find_imbalance(const Peers& peers, const trace::Trace& trace,
                                      const FailureSummary& failure);

// Tensors, or only a context, on the device of another rank.
std::vector<Finding> find_strays(const Peers& peers, const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
