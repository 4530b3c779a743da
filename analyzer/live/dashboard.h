// A job's status as lines of text.
#pragma once
#include "analyzer/live/job_status.h"
#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer::live {

struct DashboardLine {
  Terminal::Style style;
  std::string text;
};

// For a screen. What matters least gives way until it fits.
std::vector<DashboardLine> draw_dashboard(const JobStatus& job_status, size_t width, size_t height);

// For a file. Each line stands by itself, and has the time of day.
void print_log(Terminal& out, const JobStatus& job_status);

}  // namespace gpumemtrace::analyzer::live
