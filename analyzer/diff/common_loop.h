// The one loop in which the diff's words and its charts count the iterations of both runs.
#pragma once
#include "analyzer/diff/run_pair.h"
#include "analyzer/results/pace.h"

namespace gpumemtrace::analyzer {

struct CommonLoop {
  size_t old_process, new_process;
  CountedLoop before, after;

  bool is_longer_in_one() const { return before.iterations != after.iterations; }
};

// One for each two processes that are compared, and that have a loop in common.
std::vector<CommonLoop> common_loops(const RunPair& runs);

}  // namespace gpumemtrace::analyzer
