// Finds the lines that keep growing. docs/commands.md has the rules in words.
#pragma once
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

// The sites of one layer that grew together.
struct Leak {
  int device = 0;
  trace::Layer layer = trace::Layer::kTensor;
  int64_t bytes = 0, bytes_per_iteration = 0;
  int64_t iterations = 0;  // of the largest site
  int64_t start_ns = 0, end_ns = 0;
  std::vector<Line> lines{};
};

std::vector<Leak> find_leaks(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
