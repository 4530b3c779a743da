// Predicts the peak that a job was heading for when it failed: with the layers that had yet to run, the loss,
// the backward pass, the optimizer's step, and the tokens that were still to come.
#pragma once
#include "analyzer/model/iteration.h"

namespace gpumemtrace::analyzer {

struct FailureSummary;

struct Forecast {
  Workload workload{};    // the completed iteration comes last
  bool is_whole = false;  // or else some of what was to come is not known, and is left out
  int64_t layers_to_come = 0, kv_cache_to_come = 0;
};

Forecast predict(const trace::Trace& trace, const FailureSummary& failure);

}  // namespace gpumemtrace::analyzer
