// What the commands print for a person.
#pragma once
#include "analyzer/diff/diff.h"
#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer {

// Of many ranks, only the telling ones are shown in detail, unless `ranks` names others.
void print_summary(Terminal& out, const Summary& summary, const Suppressions& suppressions = {},
                   const std::vector<int64_t>& ranks = {});
// What `run` prints.
void print_answer(Terminal& out, const Summary& summary);
// The start of the summary: findings and failures.
void print_verdicts(Terminal& out, const Summary& summary, const Suppressions& suppressions);
void print_leaks(Terminal& out, const Summary& summary, const Suppressions& suppressions);
void print_diff(Terminal& out, const Diff& diff);

}  // namespace gpumemtrace::analyzer
