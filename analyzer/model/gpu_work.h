// What CUPTI saw of a process: its static memory, and with --kernels its kernels and copies.
#pragma once
#include <map>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// Demangled, and cut to what fits a line or two.
std::string symbol_text(const std::string& symbol);

// By device: what the variables of the modules that were still loaded at the end take.
std::map<int, int64_t> static_bytes_of(const trace::Trace& trace);

struct WorkTotals {
  int64_t count = 0, busy_ns = 0, bytes = 0;
};
std::map<trace::Work, WorkTotals> work_totals_of(const trace::Trace& trace);

// If kernels and copies were asked for and are missing, wholly or in part, says so and why.
std::optional<std::string> missing_work_note(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
