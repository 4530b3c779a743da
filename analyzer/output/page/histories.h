// What each site held through a run, and the segments at its failures, as the page draws them.
#pragma once
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

// A run's `frames`, `stacks`, `histories` and `segment_maps`. `runs` share the page.
Json histories_json(const Summary& summary, int runs);

}  // namespace gpumemtrace::analyzer
