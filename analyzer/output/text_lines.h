// Lines of code and leaks as text, for both the summary and the diff.
#pragma once
#include "analyzer/model/summary.h"
#include "analyzer/output/terminal.h"

namespace gpumemtrace::analyzer {

// From its package on, or from the current folder.
std::string short_path(const std::string& file);

// `lead` goes before the line's place; its source and library frame follow beneath.
void print_line(Terminal& out, std::string_view lead, const Line& line);

// The largest few, and what the rest add up to.
void print_lines(Terminal& out, const std::vector<Line>& lines);

// "GPU 0", with the rank or pid where that is needed.
std::string owner_text(const Summary& summary, const Finding& finding);

// "+32.0 MiB per iteration on GPU 0; 1.88 GiB after 60 iterations"
std::string leak_text(const Summary& summary, const Finding& finding);

// The command, its ending and the notes on it.
void print_process(Terminal& out, std::string_view lead, const ProcessSummary& process);

}  // namespace gpumemtrace::analyzer
