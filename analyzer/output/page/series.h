// What the page draws along a run's time: each layer's total, the phases and the iterations.
#pragma once
#include "analyzer/output/sections/json_parts.h"
#include "analyzer/results/pace.h"

namespace gpumemtrace::analyzer {

// The loop that each process's axis counts, if it has one.
using Axes = std::map<size_t, CountedLoop>;

// A run's `timelines`, `bands` and `paces`. `runs` share the page.
Json series_json(const Summary& summary, const Axes& axes, int runs);

}  // namespace gpumemtrace::analyzer
