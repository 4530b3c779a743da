// Chooses the runs that find the largest value of a range that fits. Memory is taken to rise with the value.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>

namespace gpumemtrace::analyzer {

struct Range {
  int64_t low, high;
};

// A run that fails tells little more than that. One with no limit tells how far off the value is, but proves
// nothing.
struct Probe {
  int64_t value;
  bool has_limit = true;
};

// Of a run that got to its end.
struct Usage {
  int64_t tensor_bytes;  // a smooth function of the value
  int64_t spare_bytes;   // on the card, so less the gaps between tensors too; negative if it would be short
};

struct Reading : Probe {
  std::optional<Usage> usage{};
  int64_t shortfall_bytes = 0;  // if it failed; an estimate or a lower bound
};

// Empty once a value has fitted and the next has failed or is past the range, or the lowest has failed.
std::optional<Probe> next_probe(Range range, const std::vector<Reading>& readings);

}  // namespace gpumemtrace::analyzer
