#include "analyzer/fit/need.h"
#include "analyzer/fit/output.h"
#include "analyzer/output/sections/fit.h"
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {
namespace {

Json values_json(const Settings& settings) {
  Json values = Json::object();
  for (const auto& [name, value] : settings) values[name] = value;
  return values;
}

Json spare_json(const Trial* trial) {
  return trial && trial->usage ? Json(trial->usage->spare_bytes) : Json();
}

Json run_json(const Trial& trial) {
  return {{"values", values_json(trial.settings)},
          {"answer", name_of(trial.answer())},
          {"peak_bytes", or_null(trial.peak_bytes)},
          {"spare_bytes", spare_json(&trial)},
          {"limited", trial.has_limit},
          {"reasons", trial.fit.reasons}};
}

// Of the fullest GPU, or of the one that ran out.
Json remedies_json(const Trial* trial) {
  if (trial && trial->fit.sizes_its_cache && !trial->summary.findings.empty())
    return array_of(trial->summary.findings.front().remedies, remedy_json);
  const PeakSummary* highest = nullptr;
  for (const ProcessSummary& process : trial ? trial->summary.processes : std::span<const ProcessSummary>()) {
    if (trial->fit.process && trial->fit.process != &process) continue;
    for (const auto& [number, device] : process.devices) {
      if (device.peak && (!highest || device.peak->bytes > highest->bytes)) highest = &*device.peak;
    }
  }
  return highest ? array_of(highest->remedies, remedy_json) : Json::array();
}

Json result_json(const Question& question, const Scan& found, const Result& result) {
  Json values = values_json(result.best ? result.best->settings : result.listed);
  if (question.variation.range && !result.best) values[question.variation.range_name] = nullptr;
  Words notes = result.shown() ? result.shown()->fit.notes : Words();
  std::ranges::copy(notes_on(question, found, result), std::back_inserter(notes));
  return {{"values", values},
          {"spare_bytes", spare_json(result.best)},
          {"answer", name_of(result.answer())},
          {"reasons", result.reasons()},
          {"notes", notes},
          {"remedies", remedies_json(result.shown())},
          {"fit", result.shown() ? fit_json(result.shown()->summary) : Json()}};
}

}  // namespace

std::string scan_json(const Question& question, const Scan& found) {
  const std::optional<Need> need =
      found.without_limit ? need_of(question.gpus, found.trials.front(), *found.without_limit) : std::nullopt;
  const auto names = [](const std::vector<const Card*>& list) {
    return array_of(list, [](const Card* card) { return card->name(); });
  };
  const auto best = [&](const Result& result) { return result_json(question, found, result); };
  return dump({{"format", kJsonFormat},
               {"answer", name_of(found.answer())},
               {"complete", found.is_complete()},
               {"gpus", question.gpus.text()},
               {"need_bytes", need ? Json(need->tensor_bytes) : Json()},
               {"total_need_bytes", need ? Json(need->total_bytes) : Json()},
               {"cards", need ? names(need->cards) : Json()},
               {"close_cards", need ? names(need->close) : Json()},
               {"best", array_of(found.results, best)},
               {"runs", array_of(found.trials, run_json)}},
              2);
}

}  // namespace gpumemtrace::analyzer
