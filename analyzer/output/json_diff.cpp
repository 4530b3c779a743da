#include "analyzer/output/json.h"
#include "analyzer/output/json_parts.h"
#include "analyzer/output/words.h"

namespace gpumemtrace::analyzer {
namespace {

Json slot_json(const Slot& slot) {
  return {{"rank", or_null(slot.rank)}, {"device", device_json(slot.device)}, {"layer", name_of(slot.layer)}};
}

}  // namespace

Json to_json(const Diff& diff) {
  const auto peak_json = [](const PeakChange& peak) {
    return joined(slot_json(peak.slot), {{"old_bytes", or_null(peak.old_bytes)},
                                         {"new_bytes", or_null(peak.new_bytes)},
                                         {"regression", peak.is_regression}});
  };
  const auto change_json = [&](const FindingChange& change) {
    return joined({{"change", name_of(change.change)}}, finding_json(diff.run_of(change), *change.finding));
  };
  const auto site_json = [](const LineChange& change) {
    const auto& phase = change.line->phase;
    return joined(joined(slot_json(change.slot), place_json(*change.line)),
                  {{"phase", phase ? Json(name_of(*phase)) : Json()},
                   {"old_bytes_at_peak", change.old_bytes},
                   {"new_bytes_at_peak", change.new_bytes}});
  };
  return {{"format", kJsonFormat},
          {"regression", diff.is_regression()},
          {"reasons", regression_reasons(diff)},
          {"simulated", diff.old_run.is_simulated() || diff.new_run.is_simulated()},
          {"dropped_events", diff.old_run.dropped_events() + diff.new_run.dropped_events()},
          {"peaks", array_of(diff.peaks, peak_json)},
          {"findings", array_of(diff.findings, change_json)},
          {"sites", array_of(diff.lines, site_json)}};
}

std::string diff_json(const Diff& diff) { return dump(to_json(diff), 2); }

}  // namespace gpumemtrace::analyzer
