// Measures how a site's floor rose over a loop. The floor is what it never went below again, so neither noise
// above a leak nor memory that was given back leaves a mark on it.
#pragma once
#include "analyzer/model/loops.h"

namespace gpumemtrace::analyzer {

// How the rise was spread, from its start to the end of the loop.
enum class Slope : uint8_t { kEven, kUneven, kSlowing, kStopped };

struct Trend {
  int64_t first_iteration = 0, iterations = 0, start_ns = 0;
  double bytes_per_iteration = 0;
  int64_t bytes = 0, rises = 0;
  Slope slope = Slope::kEven;
  bool is_regrown = false;    // a few blocks are replaced by ever larger ones, and there are no more of them
  bool is_one_round = false;  // It is one of several, and others were given back.
};

// As things stood at `time_ns`. Nothing for a history that is flat, or has a single step.
std::optional<Trend> trend_of(const trace::Trace& trace, const LoopHistory& history, int64_t time_ns);

}  // namespace gpumemtrace::analyzer
