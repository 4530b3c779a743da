#include "analyzer/output/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "analyzer/output/words.h"

namespace gpumemtrace::analyzer {
namespace {

using Json = nlohmann::ordered_json;
using trace::Layer;

constexpr int kJsonFormat = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class Range, class Convert>
Json array_of(const Range& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json joined(Json first, const Json& second) {
  first.update(second);
  return first;
}

double seconds(int64_t ns) { return std::round(static_cast<double>(ns) / 1e3) / 1e6; }
Json device_json(int device) { return device == trace::kHost ? Json() : Json(device); }

Json location_json(const trace::Frame* frame) {
  if (!frame) return nullptr;
  return {{"file", frame->file},
          {"line", or_null(frame->line)},
          {"function", or_null(frame->function)},
          {"source", or_null(frame->source)}};
}

Json inside_json(const FrameBytes& part) {
  const trace::Frame& frame = *part.frame;
  const auto installed = installed_path(frame.file);
  const bool is_package = installed && !frame.module_offset;
  const std::string package = is_package ? std::string(installed->substr(0, installed->find('/')))
                                         : std::filesystem::path(frame.file).filename().string();
  return joined(joined({{"package", package}, {"version", nullptr}}, location_json(&frame)),
                {{"file", installed.value_or(frame.file)},
                 {"offset", or_null(frame.module_offset)},
                 {"bytes", part.bytes}});
}

Json place_json(const Line& line) {
  return {{"location", location_json(line.location)}, {"inside", array_of(line.inside, inside_json)}};
}

Json line_json(const Line& line) {
  return joined(place_json(line), {{"bytes", line.bytes}, {"blocks", line.blocks}});
}

Json layer_json(const DeviceSummary& device, Layer name) {
  if (!device.layers.contains(name)) return nullptr;
  const auto& [totals, at_peak, at_end] = device.layers.at(name);
  const auto count = [&](int64_t value) { return name == Layer::kReserved ? Json() : Json(value); };
  return {{"peak_bytes", totals.peak_bytes},
          {"peak_seconds", seconds(totals.peak_ns)},
          {"final_bytes", totals.live_bytes},
          {"allocations", count(totals.allocations)},
          {"frees", count(totals.frees)},
          {"lines_at_peak", array_of(at_peak, line_json)},
          {"lines_at_end", array_of(at_end, line_json)}};
}

Json owner_json(const ProcessSummary& process, int device) {
  return {{"process_index", process.index},
          {"pid", process.trace->process.pid},
          {"rank", or_null(process.trace->process.rank)},
          {"device", device_json(device)}};
}

Json cupti_json(const trace::CuptiTotals& totals) {
  return {{"device", device_json(totals.device)},      {"kind", totals.kind},
          {"allocations", totals.allocations},         {"frees", totals.frees},
          {"allocated_bytes", totals.allocated_bytes}, {"freed_bytes", totals.freed_bytes}};
}

Json process_json(const ProcessSummary& summary) {
  const trace::Process& process = summary.trace->process;
  const auto host = summary.devices.find(trace::kHost);
  return {
      {"pid", process.pid},
      {"rank", or_null(process.rank)},
      {"host", process.host},
      {"command", process.command},
      {"ended", summary.ended()},
      {"simulated", summary.simulated},
      {"dropped_events", process.dropped_events},
      {"trace", summary.trace->path.string()},
      {"seconds", seconds(process.duration_ns)},
      {"failures", process.failures},
      {"pinned", host == summary.devices.end() ? Json() : layer_json(host->second, Layer::kPinned)},
      {"cupti", {{"state", process.cupti}, {"totals", array_of(summary.trace->cupti_totals, cupti_json)}}},
      {"notes", summary.notes}};
}

Json gpu_json(const ProcessSummary& process, const DeviceSummary& device) {
  return joined(owner_json(process, device.device.device),
                {{"name", or_null(device.device.name)},
                 {"capacity_bytes", or_null(device.device.capacity_bytes)},
                 {"tensor", layer_json(device, Layer::kTensor)},
                 {"reserved", layer_json(device, Layer::kReserved)},
                 {"driver", layer_json(device, Layer::kDriver)},
                 {"process", nullptr},
                 {"kinds_at_peak", nullptr}});
}

Json failure_json(const ProcessSummary& process, const FailureSummary& summary) {
  const trace::Failure& failure = summary.failure;
  const Json figures{{"seconds", seconds(failure.time_ns)},
                     {"requested_bytes", failure.requested_bytes},
                     {"allocated_bytes", failure.allocated_bytes},
                     {"reserved_bytes", failure.reserved_bytes},
                     {"limit_bytes", nullptr},
                     {"shortfall_bytes", nullptr},
                     {"shortfall_is", nullptr},
                     {"phase", nullptr},
                     {"lines", array_of(summary.held, line_json)}};
  return joined(joined(owner_json(process, failure.device), place_json(summary.request)), figures);
}

Json growth_json(const Summary& summary, const Finding& finding) {
  const Leak& leak = finding.leak;
  Json locations = Json::array();
  for (const Line& line : leak.lines) {
    if (line.location) locations.push_back(joined(location_json(line.location), {{"bytes", line.bytes}}));
  }
  return joined(owner_json(summary.processes[finding.process], leak.device),
                {{"layer", name_of(leak.layer)},
                 {"bytes", leak.bytes},
                 {"start_seconds", seconds(leak.start_ns)},
                 {"end_seconds", seconds(leak.end_ns)},
                 {"locations", locations},
                 {"inside", array_of(inside_of(leak.lines), inside_json)}});
}

Json finding_json(const Summary& summary, const Finding& finding) {
  return joined(joined({{"verdict", "leak"}}, growth_json(summary, finding)),
                {{"bytes_per_iteration", finding.leak.bytes_per_iteration},
                 {"iterations", finding.leak.iterations},
                 {"phase", nullptr},
                 {"holders", Json::array()},
                 {"advice", nullptr}});
}

Json to_json(const Summary& summary) {
  Json devices = Json::array(), failures = Json::array();
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& [number, device] : process.devices) {
      if (number != trace::kHost) devices.push_back(gpu_json(process, device));
    }
    for (const FailureSummary& failure : process.failures) failures.push_back(failure_json(process, failure));
  }
  return {{"format", kJsonFormat},
          {"processes", array_of(summary.processes, process_json)},
          {"devices", devices},
          {"failures", failures},
          {"phases", Json::array()},
          {"findings",
           array_of(summary.findings, [&](const Finding& one) { return finding_json(summary, one); })},
          {"unclear_growth",
           array_of(summary.unclear_growth, [&](const Finding& one) { return growth_json(summary, one); })}};
}

Json slot_json(const Slot& slot) {
  return {{"rank", or_null(slot.rank)}, {"device", device_json(slot.device)}, {"layer", name_of(slot.layer)}};
}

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
    return joined(joined(slot_json(change.slot), place_json(*change.line)),
                  {{"phase", nullptr},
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

Json run_json(const Summary& summary) {
  Json timelines = Json::array();
  for (const ProcessSummary& process : summary.processes) {
    std::map<std::pair<int, Layer>, Json> series;
    for (const trace::TimelineWindow& window : process.trace->timeline) {
      Json& columns = series[{window.device, window.layer}];
      columns["start_seconds"].push_back(seconds(window.start_ns));
      columns["end_seconds"].push_back(seconds(window.end_ns));
      columns["least_bytes"].push_back(window.least_bytes);
      columns["greatest_bytes"].push_back(window.greatest_bytes);
      columns["last_bytes"].push_back(window.last_bytes);
    }
    for (const auto& [key, columns] : series) {
      timelines.push_back(joined({{"process_index", process.index},
                                  {"device", device_json(key.first)},
                                  {"layer", name_of(key.second)}},
                                 columns));
    }
  }
  return {{"summary", to_json(summary)}, {"timelines", timelines}};
}

// File names need not be UTF-8. Escaping all but ASCII keeps control characters from a terminal.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

std::string summary_json(const Summary& summary) { return dump(to_json(summary), 2); }
std::string diff_json(const Diff& diff) { return dump(to_json(diff), 2); }

std::string report_page_json(const Summary& summary) {
  return dump({{"kind", "report"}, {"run", run_json(summary)}}, -1);
}

std::string diff_page_json(const Diff& diff) {
  return dump({{"kind", "diff"},
               {"diff", to_json(diff)},
               {"old", run_json(diff.old_run)},
               {"new", run_json(diff.new_run)}},
              -1);
}

}  // namespace gpumemtrace::analyzer
