// Lines of code as text, for both the summary and the diff.
#pragma once
#include <utility>

#include "analyzer/output/io/terminal.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// From its package on, or from the current folder.
std::string short_path(const std::string& file);

// The label stands beside the first row only.
class Rows {
 public:
  explicit Rows(std::string_view label) : label_(label) {}
  std::string lead() { return fmt::format("  {:<11}", std::exchange(label_, "")); }

 private:
  std::string_view label_;
};

std::string frame_text(const trace::Frame& frame);
inline std::string frame_text(const trace::Frame* frame) { return frame ? frame_text(*frame) : "(no stack)"; }

// `lead` and `after` go around the line's place; its source and library frame follow beneath.
void print_line(Terminal& out, std::string_view lead, const Line& line, std::string_view after = "");

// The largest few, and what the rest add up to.
void print_lines(Terminal& out, const std::vector<Line>& lines);

// The command, its ending and the notes on it.
void print_process(Terminal& out, std::string_view lead, const ProcessSummary& process);

}  // namespace gpumemtrace::analyzer
