// How the loop is named in which a chart or a diff counts iterations.
#pragma once
#include "analyzer/output/sections/json_parts.h"
#include "analyzer/results/pace.h"

namespace gpumemtrace::analyzer {

// "`for batch in loader:` (train.py:12)", "the loop around pool.cu:40"
std::string counted_loop_text(const CountedLoop& loop);

// Its statement's location, or null if it is inferred.
Json counted_loop_json(const CountedLoop& loop);

}  // namespace gpumemtrace::analyzer
