// The processes of a job taken together: who is missing, who failed first, and who differs.
#pragma once
#include "analyzer/model/job.h"
#include "analyzer/results/failed_attempt.h"
#include "analyzer/results/peak_spread.h"

namespace gpumemtrace::analyzer {

struct Ranks {
  int64_t count = 0, hosts = 0;  // that have a trace
  int attempts = 1;
  std::optional<int64_t> world_size{};
  std::vector<int64_t> missing{};
  std::vector<Unreadable> unreadable{};
  std::vector<FailedAttempt> failed_attempts{};
  std::optional<PeakSpread> peaks{};

  bool is_complete() const { return missing.empty() && unreadable.empty(); }
  bool failed_first(size_t process) const;
};

// It also gives each process its attempt.
Ranks compare_ranks(const Job& job, std::vector<ProcessSummary>& processes);

}  // namespace gpumemtrace::analyzer
