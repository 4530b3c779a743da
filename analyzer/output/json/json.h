// What the commands print for programs. docs/reference/json.md has the fields.
#pragma once
#include <string>

#include "analyzer/diff/diff.h"

namespace gpumemtrace::analyzer {

void print_summary_json(const Summary& summary, const Suppressions& suppressions);
std::string leaks_json(const Summary& summary, const Suppressions& suppressions);
std::string diff_json(const Diff& diff);

}  // namespace gpumemtrace::analyzer
