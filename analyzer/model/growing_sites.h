// Finds the sites that grow, and tells the job's loops from its set-up.
#pragma once
#include "analyzer/model/trend.h"
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct GrowingSite {
  const trace::Site* site;
  Trend trend;
  int64_t iterations;  // while it grew
  bool is_certain;     // or else it grew to the end, but perhaps within one call
};

std::vector<GrowingSite> find_growing_sites(const trace::Trace& trace);

// Whether two sites were in use at the same time.
bool overlap(const trace::Site& one, const trace::Site& other);

}  // namespace gpumemtrace::analyzer
