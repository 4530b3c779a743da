#pragma once
#include <algorithm>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// Whether the process ran under `--as-rank`, so that no other rank has a trace.
inline bool is_only_rank(const trace::Trace& trace) {
  return std::ranges::count(trace.variables, "GPUMEMTRACE_SIM_RANK", &trace::Variable::name) > 0;
}

}  // namespace gpumemtrace::analyzer
