// A device's peak, and the largest groups of tensors, for people and for scripts.
#pragma once
#include "analyzer/output/io/terminal.h"
#include "analyzer/output/sections/json_parts.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// The kinds, and then the largest groups.
void print_composition(Terminal& out, const Breakdown& kinds, const Composition& composition, Detail detail);
void print_remedies(Terminal& out, std::span<const Remedy> remedies);

// Prints nothing if a failure has told it. Returns the GPU, or null if none had tensors.
const DeviceSummary* print_highest_peak(Terminal& out, const Summary& summary, Detail detail);

Json peak_json(const ProcessSummary& process, const DeviceSummary& device);
// For the report's picture.
Json step_json(const StepProfile& step);

}  // namespace gpumemtrace::analyzer
