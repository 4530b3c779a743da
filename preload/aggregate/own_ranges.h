// The ranges that come from our own API. Each has one of these for its domain, beyond any of NVTX's.
#pragma once
#include "trace/phase.h"

namespace gpumemtrace::aggregate {

constexpr uint64_t kJobsPhase = trace::kStartedRange - 1;
// These two are no phases: they steer the tally.
constexpr uint64_t kTallyRange = trace::kStartedRange - 2, kUntalliedRange = trace::kStartedRange - 3;

}  // namespace gpumemtrace::aggregate
