// The sentences of a diff, which its text, JSON and page have in common.
#pragma once
#include "analyzer/diff/diff.h"

namespace gpumemtrace::analyzer {

std::string_view name_of(Change change);
std::string tolerance_text(Tolerance tolerance);

// The answer, without a full stop.
std::string_view headline_of(const Diff& diff);

std::vector<std::string> regression_reasons(const Diff& diff);

// How runs of different length were compared. Empty if they were as long.
std::string lengths_text(const Diff& diff);

// The old amount beside the new, or why there is only one. Empty for a finding that is new or gone.
std::string amounts_text(const FindingChange& change);

}  // namespace gpumemtrace::analyzer
