// How many times the job's loop came round to a site, as far as stacks alone can tell.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// Fewer are jumps, such as a warm-up or a schedule, and show no trend.
constexpr int64_t kFewestIterations = 6;

int64_t count_iterations(const trace::Trace& trace, const trace::Site& site);

}  // namespace gpumemtrace::analyzer
