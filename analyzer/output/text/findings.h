// Findings and failures as text, for the summary, `leaks` and the diff.
#pragma once
#include "analyzer/output/io/terminal.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// "LEAK", "DOES NOT FIT"
std::string title_of(Verdict verdict);

// The headline after `title`, then how it compares with another run, and the lines, holders, evidence and
// remedies. A finding that `is_past` is another run's, and needs no advice.
void print_finding(Terminal& out, Terminal::Style style, std::string_view title, const Summary& summary,
                   const Finding& finding, Detail detail, const std::string& comparison = "",
                   bool is_past = false);
// Only the headline and the first line.
void print_headline(Terminal& out, Terminal::Style style, std::string_view title, const Summary& summary,
                    const Finding& finding);

// The last one of the process, in detail unless the job survived it.
void print_failure(Terminal& out, const Summary& summary, const ProcessSummary& process, Detail detail);

}  // namespace gpumemtrace::analyzer
