// Reads a trace, or one of PyTorch's memory snapshots as if it were one.
#pragma once
#include <set>

#include "trace/reader.h"

namespace gpumemtrace::analyzer::snapshots {

// A snapshot whose outline is asked for is kept for the next call. Throws trace::Error, with the path and the
// cause.
trace::Trace read_trace(const std::filesystem::path& path, trace::Depth depth = trace::Depth::kTotals);

// The files *.pickle, as trainers write one for each rank.
std::set<std::filesystem::path> snapshots_in(const std::filesystem::path& folder);

}  // namespace gpumemtrace::analyzer::snapshots
