// What `fit` prints, for people and for scripts.
#pragma once
#include "analyzer/fit/scan.h"
#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer {

// "batch=6 flag=--fast"
std::string settings_text(const Settings& settings);

// "fits, with 1.20 GiB to spare"
std::string outcome_text(const Trial& trial);

// What the scan adds to the notes of the run that is shown.
Words notes_on(const Question& question, const Scan& found, const Result& result);

// The end of the job's output, and how it ended.
void print_error(Terminal& out, const Trial& trial);

void print_scan(Terminal& out, const Question& question, const Scan& found);
std::string scan_json(const Question& question, const Scan& found);

}  // namespace gpumemtrace::analyzer
