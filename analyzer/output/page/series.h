// What the page draws along a run's time: each layer's total, the phases and the iterations.
#pragma once
#include "analyzer/output/json_parts.h"

namespace gpumemtrace::analyzer {

// A run's `timelines`, `bands` and `paces`. `runs` share the page.
Json series_json(const Summary& summary, int runs);

}  // namespace gpumemtrace::analyzer
