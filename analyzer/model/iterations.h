// How many times the job's loop came round to a site, as far as stacks alone can tell.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// Fewer are jumps, such as a warm-up or a schedule, and show no trend.
constexpr int64_t kFewestIterations = 6;

struct Iterations {
  enum Basis {
    kSeen,           // other allocations came between them
    kUninterrupted,  // each allocation may be a turn of a bare loop, or all may be one statement
    kInModelCalls,   // all are in calls of a model, which may be one call
    kInOneOperation
  } basis;
  int64_t count;  // the site's allocations, unless they were seen
};

Iterations count_iterations(const trace::Trace& trace, const trace::Site& site);

}  // namespace gpumemtrace::analyzer
