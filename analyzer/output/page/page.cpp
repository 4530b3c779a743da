#include "analyzer/output/page/page.h"

#include "analyzer/output/page/allowance.h"
#include "analyzer/output/page/conclusions.h"
#include "analyzer/output/page/histories.h"
#include "analyzer/output/page/series.h"
#include "analyzer/output/sections/cupti.h"
#include "analyzer/output/sections/peak.h"
#include "analyzer/output/wording/labels.h"

namespace gpumemtrace::analyzer {
namespace {

// They are emptied and not removed, so that the summary keeps the form that its schema gives.
void empty_lists(Json& object, std::initializer_list<const char*> names) {
  if (!object.is_object()) return;
  for (const char* name : names) object[name] = Json::array();
}

// The histories say what each line held.
void trim_layer(Json& layer) { empty_lists(layer, {"lines_at_peak", "lines_at_end"}); }

// A failure that was survived is one row of a table, and the ranks of a job mostly fail alike.
void trim_failures(const Ranks& ranks, Json& failures) {
  constexpr int kMostWithLines = 4;
  int fatal = 0;
  for (Json& failure : failures) {
    const bool survived = failure["survived"];
    const bool is_first = ranks.failed_first(failure["process_index"].get<size_t>());
    if (survived || (++fatal > kMostWithLines && !is_first)) empty_lists(failure, {"lines", "holders"});
    if (survived) failure.update({{"kinds", nullptr}, {"parts", Json::array()}, {"sum", nullptr}});
  }
}

void fit_peaks(const Summary& summary, const std::set<const DeviceSummary*>& in_detail, Json& devices) {
  auto shown = devices.begin();
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& [number, device] : process.devices) {
      if (number == trace::kHost) continue;
      Json& peak = (*shown++)["peak"];
      if (!device.peak) continue;
      const bool has_room = in_detail.contains(&device);
      peak["profile"] = has_room ? step_json(device.peak->step) : Json();
      empty_lists(peak, {"holders"});
      if (!has_room) empty_lists(peak, {"tensors", "remedies"});
    }
  }
}

// Without the long lists that the viewer does not read.
Json shown_summary_json(const Summary& summary, const std::set<const DeviceSummary*>& in_detail) {
  Json json = to_json(summary);
  for (Json& process : json["processes"]) {
    trim_layer(process["pinned"]);
    empty_lists(process, {"refusals"});
    empty_lists(process["cupti"], {"totals", "pools", "loads"});
    empty_lists(process["cupti"]["static"], {"devices", "largest"});
  }
  for (Json& device : json["devices"]) {
    for (const char* layer : {"tensor", "reserved", "driver", "process", "imported"})
      trim_layer(device[layer]);
  }
  fit_peaks(summary, in_detail, json["devices"]);
  trim_failures(summary.ranks, json["failures"]);
  for (size_t index = 0; index < summary.findings.size(); ++index)
    json["findings"][index]["labels"] = finding_labels_json(summary, summary.findings[index]);
  for (size_t index = 0; index < summary.unclear_growth.size(); ++index)
    json["unclear_growth"][index]["labels"] = growth_labels_json(summary, summary.unclear_growth[index]);
  Json phases = Json::array();
  for (Json& phase : json["phases"]) {
    empty_lists(phase, {"devices"});
    if (phase["in_summary"]) phases.push_back(std::move(phase));
  }
  json["phases"] = std::move(phases);
  return json;
}

Json run_json(const Summary& summary, const Axes& axes, int runs) {
  // A diff shows no peak's particulars.
  const auto in_detail = runs == 1 ? gpus_in_detail(summary) : std::set<const DeviceSummary*>();
  return joined(
      joined(joined({{"summary", shown_summary_json(summary, in_detail)}}, series_json(summary, axes, runs)),
             cupti_page_json(summary)),
      histories_json(summary, runs));
}

Json shown_diff_json(const Diff& diff) {
  Json json = to_json(diff);
  for (size_t index = 0; index < diff.findings.size(); ++index) {
    const FindingChange& change = diff.findings[index];
    json["findings"][index]["labels"] = finding_labels_json(diff.run_of(change), change.finding());
  }
  return json;
}

// Sentences quote a loop's statement.
void find_quotes(const Json& json, std::set<std::string>& quotes) {
  if (!json.is_structured()) return;
  if (json.contains("loop") && json["loop"].contains("source") && json["loop"]["source"].is_string())
    quotes.insert('`' + json["loop"]["source"].get<std::string>() + '`');
  for (const Json& part : json) find_quotes(part, quotes);
}

// A diff matches lines by their text, so it is taken out last.
void remove_source(Json& json, const std::set<std::string>& quotes) {
  if (auto* text = json.get_ptr<std::string*>(); text && text->find('`') != std::string::npos) {
    for (const std::string& quote : quotes) {
      for (size_t at = text->find(quote); at != std::string::npos; at = text->find(quote))
        text->replace(at, quote.size(), "the loop");
    }
  }
  if (!json.is_structured()) return;
  if (json.contains("source")) json["source"] = nullptr;
  for (Json& part : json) remove_source(part, quotes);
}

std::string page_text(Json page, SourceLines source) {
  page["labels"] = labels_json();
  if (source == SourceLines::kLeftOut) {
    std::set<std::string> quotes;
    find_quotes(page, quotes);
    remove_source(page, quotes);
  }
  return dump(page, -1);
}

}  // namespace

std::string report_page_json(const Summary& summary, SourceLines source) {
  Axes axes;
  for (const ProcessSummary& process : summary.processes) {
    if (auto loop = leading_loop(summary, process)) axes.emplace(process.index, std::move(*loop));
  }
  return page_text({{"kind", "report"},
                    {"run", run_json(summary, axes, 1)},
                    {"no_fault", has_no_fault(summary)},
                    {"comparison", gpu_comparison_json(summary)}},
                   source);
}

std::string diff_page_json(const Diff& diff, SourceLines source) {
  Axes old_axes, new_axes;
  for (const CommonLoop& loop : diff.loops) {
    old_axes.emplace(loop.old_process, loop.before);
    new_axes.emplace(loop.new_process, loop.after);
  }
  return page_text({{"kind", "diff"},
                    {"diff", shown_diff_json(diff)},
                    {"old", run_json(diff.old_run, old_axes, 2)},
                    {"new", run_json(diff.new_run, new_axes, 2)}},
                   source);
}

}  // namespace gpumemtrace::analyzer
