// A job of many processes as text that stays short.
#pragma once
#include "analyzer/output/io/terminal.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// Unreadable files and missing ranks.
void print_gaps(Terminal& out, const Summary& summary);

// Who failed first, in the latest few attempts.
void print_failed_attempts(Terminal& out, const Summary& summary);

// Those of the ranks in `wanted`; without any, all of a few, or the telling ones of many. Throws if a wanted
// rank has no trace.
std::vector<size_t> processes_to_show(const Summary& summary, const std::vector<int64_t>& wanted);

// Each once, with the processes that have it.
void print_shared_notes(Terminal& out, const Summary& summary, const std::vector<size_t>& shown);

// The job's extent, the ranks that differ, and the notes on the processes that are not shown.
void print_ranks(Terminal& out, const Summary& summary, const std::vector<size_t>& shown);

}  // namespace gpumemtrace::analyzer
