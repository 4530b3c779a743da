// The processes of a job taken together: who is missing, who failed first, and who differs.
#pragma once
#include "analyzer/model/job.h"
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

struct ProcessSummary;

// How one attempt at the job went wrong. The numbers are places in the summary's processes.
struct Collapse {
  int attempt = 1;
  std::optional<size_t> first{};  // empty if the times do not tell
  bool is_certain = false;
  std::vector<size_t> out_of_memory{}, others{};  // without the first
};

// A rank whose peak is far from the median rank's.
struct OddRank {
  size_t process;
  int64_t peak_bytes;
  Line line{};  // that differs the most, with the difference as its bytes
};

// Of the last attempt.
struct PeakSpread {
  trace::Layer layer = trace::Layer::kTensor;
  size_t median_process = 0;
  int64_t least_bytes = 0, median_bytes = 0, greatest_bytes = 0;
  std::vector<OddRank> odd{};  // the farthest first
};

struct Ranks {
  int64_t count = 0, hosts = 0;  // that have a trace
  int attempts = 1;
  std::optional<int64_t> world_size{};
  std::vector<int64_t> missing{};
  std::vector<Unreadable> unreadable{};
  std::vector<Collapse> collapses{};
  std::optional<PeakSpread> peaks{};

  bool is_complete() const { return missing.empty() && unreadable.empty(); }
  bool failed_first(size_t process) const;
};

// It also gives each process its attempt.
Ranks compare_ranks(const Job& job, std::vector<ProcessSummary>& processes);

}  // namespace gpumemtrace::analyzer
