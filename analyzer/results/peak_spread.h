// Which ranks differ.
#pragma once
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

struct ProcessSummary;

// A rank whose peak is far from the median rank's.
struct OddRank {
  size_t process;
  int64_t peak_bytes;
  Line line{};  // that differs the most, with the difference as its bytes
};

// Of the last attempt.
struct PeakSpread {
  trace::Layer layer = trace::Layer::kTensor;
  size_t median_process = 0;
  int64_t least_bytes = 0, median_bytes = 0, greatest_bytes = 0;
  std::vector<OddRank> odd{};  // the farthest first
};

std::optional<PeakSpread> spread_of(std::vector<const ProcessSummary*> members);

}  // namespace gpumemtrace::analyzer
