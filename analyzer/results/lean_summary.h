// Sums up a job without holding its traces: each is read, analyzed, and cut down to what the summary shows.
#pragma once
#include <list>

#include "analyzer/input/load.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// Its traces have no frames, stacks, sites or histories. That is enough for the text and JSON of `summary`
// and `leaks`, and not for a page, an export or a diff.
class LeanSummary {
 public:
  // Throws as `survey` does.
  LeanSummary(const Paths& paths, Suppressions* suppressions, const OnProgress& on_progress);
  LeanSummary(const LeanSummary&) = delete;
  LeanSummary& operator=(const LeanSummary&) = delete;

  Summary& summary() { return summary_; }

 private:
  Job job_;
  std::list<trace::Frame> frames_;  // that the summary's lines point to; ranks share them
  Summary summary_;
};

}  // namespace gpumemtrace::analyzer
