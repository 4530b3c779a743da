// The rules that a trace's rows obey, checked once so that the analyzer can rely on them.
#pragma once
#include "trace/rows.h"

namespace gpumemtrace::trace {

// Throws Error at the first broken rule.
void check_consistency(const Rows& rows);
// Those rules that need only the tables of an outline.
void check_outline(const Rows& rows);

}  // namespace gpumemtrace::trace
