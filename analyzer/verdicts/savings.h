// Replays a job's iterations with each remedy, to tell how much lower its peak would be.
#pragma once
#include "analyzer/model/failure.h"
#include "analyzer/verdicts/remedy.h"

namespace gpumemtrace::analyzer {

// Those that save anything worth telling. `request_bytes` is what a failure refused.
std::vector<Remedy> remedies_for(const trace::Trace& trace, const Facts& facts, const Workload& workload,
                                 int64_t request_bytes = 0);

// The fewest of the cheapest remedies that together would make the job fit. Empty if none would, or one
// alone.
std::vector<RemedyId> enough_together(const trace::Trace& trace, const FailureSummary& failure);

// Notes whether the job would fit with it.
void mark_if_enough(const FailureSummary& failure, Remedy& remedy);

// What is enough comes first, then what costs less, then what saves more.
void sort_by_cost(std::vector<Remedy>& remedies);

// That would leave the tensors, and the gaps between them, within `limit_bytes`.
struct LargestBatch {
  std::optional<double> factor{};  // times the job's
  std::optional<int64_t> size{};   // if the job's is known; 0 if none would fit
};
LargestBatch largest_batch(const Facts& facts, const Workload& workload, int64_t limit_bytes);

const Iteration& highest_of(const Workload& workload);

}  // namespace gpumemtrace::analyzer
