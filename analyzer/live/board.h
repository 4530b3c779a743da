// A job's standing as lines of text.
#pragma once
#include "analyzer/live/standing.h"
#include "analyzer/output/terminal.h"

namespace gpumemtrace::analyzer::live {

struct BoardLine {
  Terminal::Style style;
  std::string text;
};

// For a screen. What matters least gives way until it fits.
std::vector<BoardLine> draw_board(const Standing& standing, size_t width, size_t height);

// For a file. Each line stands by itself, and has the time of day.
void print_log(Terminal& out, const Standing& standing);

}  // namespace gpumemtrace::analyzer::live
