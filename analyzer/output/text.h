// What the commands print for a person.
#pragma once
#include "analyzer/model/diff.h"
#include "analyzer/output/terminal.h"

namespace gpumemtrace::analyzer {

void print_summary(Terminal& out, const Summary& summary);
void print_diff(Terminal& out, const Diff& diff);

}  // namespace gpumemtrace::analyzer
