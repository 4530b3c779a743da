// Finds the lines that keep growing. docs/commands.md has the rules in words.
#pragma once
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

// The sites of one layer that grew together.
struct Leak {
  bool is_certain = true;  // or else the iterations may be the layers of one call
  int device = 0;
  trace::Layer layer = trace::Layer::kTensor;
  int64_t bytes = 0, bytes_per_iteration = 0;
  int64_t iterations = 0;  // of the largest site
  int64_t start_ns = 0, end_ns = 0;
  std::optional<int64_t> percent_at_failure{};  // of the tensors, at the last failure that it was held at
  std::vector<Line> lines{};

  auto importance() const { return std::tuple(is_certain, percent_at_failure.has_value(), bytes); }
};

std::vector<Leak> find_leaks(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
