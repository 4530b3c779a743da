// Pairs the Python lines of two runs, though they were moved, renamed around or lightly edited between them.
#pragma once
#include <unordered_map>

#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// A number for each Python frame of both runs. Those that are the same line have the same.
std::unordered_map<const trace::Frame*, size_t> pair_lines(const Summary& old_run, const Summary& new_run);

}  // namespace gpumemtrace::analyzer
