#include "analyzer/verdicts/finding.h"

#include "analyzer/model/history.h"
#include "analyzer/model/libraries.h"

namespace gpumemtrace::analyzer {

using trace::Trace;

void attribute_to(const Trace& trace, const std::vector<Share>& shares, Finding& finding) {
  finding.lines = lines_of(trace, shares);
  add_callers(trace, shares, finding.lines);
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

}  // namespace gpumemtrace::analyzer
