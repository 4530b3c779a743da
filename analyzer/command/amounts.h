// Reads the amounts that people type. Each throws std::invalid_argument with what is expected.
#pragma once
#include <string>

#include "analyzer/diff/diff.h"
#include "trace/sizes.h"

namespace gpumemtrace::analyzer {

// "5%" or a size
Tolerance parse_tolerance(const std::string& text);

// "5" or "0.05": as a size, next to nothing.
bool may_mean_a_percentage(const std::string& text);

}  // namespace gpumemtrace::analyzer
