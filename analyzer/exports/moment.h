// The moments at which every trace knows exactly what each site held.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer::exports {

enum class Moment : uint8_t { kPeak, kFailure, kEnd };
constexpr auto names_of(Moment) { return trace::names("peak", "failure", "end"); }

// The one that ended the process, or else its last. Null if it had none.
const FailureSummary* failure_of(const ProcessSummary& process);

// The layer that says most about a device's lines: its tensors or, if it has none, the driver's blocks.
trace::Layer main_layer(const trace::Trace& trace, int device);

std::vector<Share> shares_at(const trace::Trace& trace, int device, trace::Layer layer,
                             const trace::Failure& failure);

// A peak is the layer's own. A process without a failure holds nothing at one.
std::vector<Share> shares_at(const ProcessSummary& process, int device, trace::Layer layer, Moment moment);
int64_t time_at(const ProcessSummary& process, int device, trace::Layer layer, Moment moment);

}  // namespace gpumemtrace::analyzer::exports
