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

int64_t total_of(const std::vector<Share>& shares) {
  int64_t total = 0;
  for (const Share& share : shares) total += share.bytes;
  return total;
}

std::vector<Share> shares_at_peak(const Trace& trace, int device, trace::Layer layer) {
  std::vector<Share> shares;
  for (const trace::Site& site : trace.sites) {
    if (site.device != device || site.layer != layer || site.bytes_at_peak == 0) continue;
    shares.push_back({&site, site.bytes_at_peak, site.blocks_at_peak});
  }
  return shares;
}

const trace::LayerTotals* totals_of(const Trace& trace, int device, trace::Layer layer) {
  const auto found = std::ranges::find_if(trace.layers, [&](const trace::LayerTotals& totals) {
    return totals.device == device && totals.layer == layer;
  });
  return found == trace.layers.end() ? nullptr : &*found;
}

}  // namespace gpumemtrace::analyzer
