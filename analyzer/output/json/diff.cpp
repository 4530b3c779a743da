#include "analyzer/output/json/json.h"
#include "analyzer/output/json/ranks.h"
#include "analyzer/output/sections/json_parts.h"
#include "analyzer/output/sections/loop_words.h"
#include "analyzer/output/wording/diff_words.h"

namespace gpumemtrace::analyzer {
namespace {

Json slot_json(const Slot& slot) {
  return {{"rank", or_null(slot.rank)}, {"device", device_json(slot.device)}, {"layer", name_of(slot.layer)}};
}

Json peak_change_json(const PeakChange& peak) {
  return joined(slot_json(peak.slot), {{"old_rank", or_null(peak.old_slot.rank)},
                                       {"old_device", device_json(peak.old_slot.device)},
                                       {"old_bytes", or_null(peak.old_bytes)},
                                       {"new_bytes", or_null(peak.new_bytes)},
                                       {"old_compared_bytes", or_null(peak.old_compared_bytes)},
                                       {"new_compared_bytes", or_null(peak.new_compared_bytes)},
                                       {"regression", peak.is_regression}});
}

Json amounts_json(const Finding* finding) {
  if (!finding) return nullptr;
  return {{"bytes", finding->bytes},
          {"bytes_per_iteration", or_null(finding->bytes_per_iteration)},
          {"iterations", or_null(finding->iterations)}};
}

Json sentence_json(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json line_change_json(const LineChange& change) {
  const auto& phase = change.line().phase;
  return joined(joined(slot_json(change.slot), place_json(change.line())),
                {{"old_location", change.before ? place_json(*change.before)["location"] : Json()},
                 {"phase", phase ? Json(name_of(*phase)) : Json()},
                 {"old_bytes_at_peak", change.old_bytes},
                 {"new_bytes_at_peak", change.new_bytes}});
}

Json setting_json(const ValueChange& change) {
  return {{"name", change.name}, {"old", or_null(change.old_value)}, {"new", or_null(change.new_value)}};
}

Json package_json(const ValueChange& change) {
  return joined(setting_json(change), {{"on_stacks", change.on_stacks}});
}

}  // namespace

Json to_json(const Diff& diff) {
  const auto change_json = [&](const FindingChange& change) {
    return joined({{"change", name_of(change.change)},
                   {"old", amounts_json(change.before)},
                   {"new", amounts_json(change.after)},
                   {"comparison", sentence_json(amounts_text(change))}},
                  finding_json(diff.run_of(change), change.finding()));
  };
  Json lengths;
  if (const CommonLoop* loop = diff.uneven_loop()) {
    lengths = {{"old_iterations", loop->before.iterations},
               {"new_iterations", loop->after.iterations},
               {"loop", counted_loop_json(loop->after)},
               {"text", lengths_text(diff)}};
  }
  return {{"format", kJsonFormat},
          {"regression", diff.is_regression()},
          {"complete", diff.is_whole()},
          {"headline", headline_of(diff)},
          {"reasons", regression_reasons(diff)},
          {"tolerance", tolerance_text(diff.tolerance)},
          {"lengths", lengths},
          {"simulated", diff.old_run.is_simulated() || diff.new_run.is_simulated()},
          {"dropped_events", diff.old_run.dropped_events() + diff.new_run.dropped_events()},
          {"peaks", array_of(diff.peaks, peak_change_json)},
          {"findings", array_of(diff.findings, change_json)},
          {"sites", array_of(diff.lines, line_change_json)},
          {"settings", array_of(diff.settings, setting_json)},
          {"packages", array_of(diff.packages, package_json)},
          {"old_job", job_json(diff.old_run)},
          {"new_job", job_json(diff.new_run)}};
}

std::string diff_json(const Diff& diff) { return dump(to_json(diff), 2); }

}  // namespace gpumemtrace::analyzer
