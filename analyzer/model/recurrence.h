// Infers how often a loop reached a site where loops were not recorded: from the agent's calls, or else
// as far as stacks can tell.
#pragma once
#include "analyzer/model/history.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {

struct Iterations {
  enum Basis {
    kSeen,           // a pass, step or operation began between them, or other allocations came
    kUninterrupted,  // each allocation may be an iteration of a bare loop, or all may be one statement
    kInUnseenCalls,  // all are in calls of a library, or of a model that the agent did not see: maybe one
                     // call
    kInOneOperation
  } basis;
  int64_t count;
};

// `part` is the stretch of the site's history to count in.
Iterations count_iterations(const trace::Trace& trace, const trace::Site& site, History part);

}  // namespace gpumemtrace::analyzer
