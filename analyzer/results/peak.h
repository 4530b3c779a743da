// When a device's tensors peaked, what they were, and what would lower them.
#pragma once
#include "analyzer/model/failure.h"
#include "analyzer/verdicts/savings.h"

namespace gpumemtrace::analyzer {

// The iteration of the peak, by kind, at a few of its moments.
struct StepProfile {
  struct Point {
    trace::Stage stage;
    std::array<int64_t, kKinds.size()> bytes;  // by trace::Kind
  };
  std::vector<Point> points{};
};

struct PeakSummary {
  int64_t bytes = 0, phase = 0;
  trace::Stage stage = trace::Stage::kNone;
  std::optional<int64_t> steps{};           // that were complete
  std::optional<int64_t> stranded_bytes{};  // of the cache, which PyTorch could not have given back
  bool is_at_failure = false;               // the fatal one
  Composition composition{};
  std::vector<Holder> holders{};
  // After a fatal failure, these are for the peak that the job was heading for.
  std::vector<Remedy> remedies{};
  std::optional<int64_t> batch_size{};
  LargestBatch largest_batch{};
  StepProfile step{};
};

// `fatal` and `highest` may be null.
PeakSummary summarise_peak(const trace::Trace& trace, const trace::LayerTotals& tensors,
                           const FailureSummary* fatal, const Sum* highest);

}  // namespace gpumemtrace::analyzer
