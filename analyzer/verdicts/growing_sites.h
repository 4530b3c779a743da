// Finds the sites that grow, and tells the job's loops from its set-up.
#pragma once
#include "analyzer/verdicts/trend.h"
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

enum class Evidence {
  kTrend,
  kFailure,           // a short climb, which was under way when memory ran out
  kMaybeOneCall,      // it grew to the end, but perhaps within one call
  kTooFewIterations,  // it grew in each of the few that there were
  kEachRound,         // it grew through its last round, having given back what earlier ones built up
};

struct GrowingSite {
  const trace::Site* site;
  Trend trend;
  int64_t iterations;  // while it grew
  Evidence evidence;

  bool is_certain() const { return evidence == Evidence::kTrend || evidence == Evidence::kFailure; }
};

std::vector<GrowingSite> find_growing_sites(const trace::Trace& trace, const trace::Failure* fatal);

}  // namespace gpumemtrace::analyzer
