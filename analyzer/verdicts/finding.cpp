#include "analyzer/verdicts/finding.h"

#include "analyzer/model/history.h"
#include "analyzer/model/libraries.h"

namespace gpumemtrace::analyzer {

using trace::Category;
using trace::Stage;
using trace::Trace;

void put_down_to(const Trace& trace, const std::vector<Share>& shares, Finding& finding) {
  finding.lines = lines_of(trace, shares);
  finding.holders = holders_of(trace, shares);
  if (shares.empty()) return;
  const trace::Site& largest = *std::ranges::max(shares, {}, &Share::bytes).site;
  if (largest.layer == trace::Layer::kDriver || largest.layer == trace::Layer::kPinned)
    finding.library = library_of(trace, largest);
  finding.phase = largest.phase;
  finding.stage = largest.stage;
  if (const History history = history_of(trace, largest); !history.empty()) {
    finding.start_ns = history.front().end_ns;
    finding.end_ns = history.back().end_ns;
  }
}

void place_at(const FailureSummary& failure, Finding& finding) {
  finding.device = failure.device;
  finding.phase = failure.phase;
  finding.stage = failure.stage;
  finding.start_ns = finding.end_ns = failure.time_ns;
}

std::string phase_text(const Trace& trace, int64_t phase, Stage stage) {
  const Category category = trace.category(phase);
  if (category == Category::kTrain) {
    return stage == Stage::kForward     ? " in training's forward pass"
           : stage == Stage::kBackward  ? " in training's backward pass"
           : stage == Stage::kOptimizer ? " in the optimizer's step"
                                        : " in training";
  }
  if (category == Category::kEval) return " in eval";
  return phase ? " in " + trace.phase(phase)->name : "";
}

}  // namespace gpumemtrace::analyzer
