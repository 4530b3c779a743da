#include "analyzer/output/json/json.h"

#include <fmt/format.h>

#include <utility>

#include "analyzer/output/json/ranks.h"
#include "analyzer/output/sections/cupti.h"
#include "analyzer/output/sections/fit.h"
#include "analyzer/output/sections/json_parts.h"
#include "analyzer/output/sections/peak.h"
#include "analyzer/output/sections/sum.h"
#include "analyzer/output/sections/vllm.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;

Json kinds_json(const Breakdown& kinds) {
  Json json;
  if (!kinds.is_known()) return json;
  for (const trace::Kind kind : kKinds) json[std::string(name_of(kind))] = kinds.bytes(kind);
  return json;
}

Json part_json(const trace::KindShare& part) {
  return {{"kind", name_of(part.kind)},
          {"module", or_null(part.module)},
          {"dtype", or_null(part.dtype)},
          {"trainable", or_null(part.trainable)},
          {"bytes", part.bytes}};
}

Json layer_json(const DeviceSummary& device, Layer name) {
  if (!device.layers.contains(name)) return nullptr;
  const auto& [totals, at_peak, at_end, libraries] = device.layers.at(name);
  const auto count = [&](int64_t value) {
    return name == Layer::kReserved || name == Layer::kProcess ? Json() : Json(value);
  };
  const auto library_json = [](const LibraryTotals& library) {
    return Json{{"library", library.library},
                {"cache", library.is_cache},
                {"allocations", library.allocations},
                {"bytes_at_peak", library.bytes_at_peak},
                {"final_bytes", library.live_bytes}};
  };
  return {{"peak_bytes", totals.peak_bytes},
          {"peak_seconds", seconds(totals.peak_ns)},
          {"final_bytes", totals.live_bytes},
          {"allocations", count(totals.allocations)},
          {"frees", count(totals.frees)},
          {"lines_at_peak", array_of(at_peak, line_json)},
          {"lines_at_end", array_of(at_end, line_json)},
          {"libraries", array_of(libraries, library_json)}};
}

Json host_json(const trace::Trace& trace) {
  Json json;
  for (const trace::HostMemory& memory : trace.host_memory) {
    if (memory.moment == trace::HostMoment::kPrevious) continue;
    json[std::string(name_of(memory.moment))] = {{"seconds", seconds(memory.time_ns)},
                                                 {"total_bytes", memory.total_bytes},
                                                 {"available_bytes", memory.available_bytes},
                                                 {"resident_bytes", memory.resident_bytes},
                                                 {"cgroup_limit_bytes", or_null(memory.cgroup_limit_bytes)},
                                                 {"cgroup_used_bytes", or_null(memory.cgroup_used_bytes)}};
  }
  return json;
}

Json refusal_json(const trace::Trace& trace, const RefusalSummary& refusal) {
  const int64_t steps = trace.process.progress.steps;
  const auto if_stepped = [&](auto value) { return steps ? Json(value) : Json(); };
  return joined({{"device", device_json(refusal.device)},
                 {"library", refusal.library},
                 {"api", refusal.api},
                 {"count", refusal.count},
                 {"largest_bytes", refusal.largest_bytes ? Json(refusal.largest_bytes) : Json()},
                 {"per_step", if_stepped(static_cast<double>(refusal.count) /
                                         static_cast<double>(std::max<int64_t>(1, steps)))},
                 {"steps_with_any", if_stepped(refusal.steps)},
                 {"most_in_a_step", if_stepped(refusal.most_in_a_step)}},
                place_json(refusal.line));
}

Json process_json(const ProcessSummary& summary) {
  const trace::Process& process = summary.trace->process;
  const auto host = summary.devices.find(trace::kHost);
  return {{"pid", process.pid},
          {"rank", or_null(process.rank)},
          {"local_rank", or_null(process.local_rank)},
          {"world_size", or_null(process.world_size)},
          {"restarts", or_null(process.restarts)},
          {"attempt", summary.attempt},
          {"host", process.host},
          {"command", process.command},
          {"ended", name_of(summary.ending)},
          {"told_to_stop", summary.was_told_to_stop},
          {"exit_status", or_null(process.exit_status)},
          {"simulated", summary.simulated},
          {"dropped_events", process.dropped_events},
          {"python", or_null(process.python)},
          {"trace", summary.trace->path.string()},
          {"seconds", seconds(process.duration_ns)},
          {"failures", process.failures},
          {"pinned", host == summary.devices.end() ? Json() : layer_json(host->second, Layer::kPinned)},
          {"cupti", cupti_json(*summary.trace)},
          {"nvml", {{"state", process.nvml}, {"pid", or_null(process.nvml_pid)}}},
          {"host_memory", host_json(*summary.trace)},
          {"refusals",
           array_of(summary.refusals,
                    [&](const RefusalSummary& refusal) { return refusal_json(*summary.trace, refusal); })},
          {"forward_passes", process.progress.passes},
          {"optimizer_steps", process.progress.steps},
          {"set_up",
           {{"optimizer", or_null(summary.set_up.optimizer)},
            {"precision", or_null(summary.set_up.precision)},
            {"sharding", or_null(summary.set_up.sharding)},
            {"checkpointing", or_null(summary.set_up.checkpointing)},
            {"text", set_up_text(summary.set_up)}}},
          {"vllm", vllm_json(summary)},
          {"notes", summary.notes}};
}

Json gpu_json(const Summary& summary, const ProcessSummary& process, const DeviceSummary& device) {
  return joined(owner_json(process, device.device.device),
                {{"name", or_null(device.device.name)},
                 {"capacity_bytes", or_null(device.device.capacity_bytes)},
                 {"tensor", layer_json(device, Layer::kTensor)},
                 {"reserved", layer_json(device, Layer::kReserved)},
                 {"driver", layer_json(device, Layer::kDriver)},
                 {"process", layer_json(device, Layer::kProcess)},
                 {"imported", layer_json(device, Layer::kImported)},
                 {"sum_at_peak", sum_json(summary, process, device.sum_at_peak)},
                 {"sum_at_end", sum_json(summary, process, device.sum_at_end)},
                 {"peak", peak_json(process, device)},
                 {"kinds_at_peak", kinds_json(device.kinds_at_peak)},
                 {"parts_at_peak", array_of(device.kinds_at_peak.parts, part_json)}});
}

Json failure_json(const Summary& summary, const ProcessSummary& process, const FailureSummary& failure) {
  const auto shortfall = failure.shortfall_bytes();
  const Json figures{
      {"seconds", seconds(failure.time_ns)},
      {"survived", failure.survived},
      {"layer",
       name_of(!failure.is_refusal() || failure.device == trace::kHost ? failure.layer : Layer::kDriver)},
      {"library", failure.is_refusal() ? Json(failure.library) : Json()},
      {"api", or_null(failure.api)},
      {"sum", sum_json(summary, process, failure.sum)},
      {"requested_bytes", failure.has_size ? Json(failure.requested_bytes) : Json()},
      {"allocated_bytes", failure.allocated_bytes},
      {"reserved_bytes", failure.reserved_bytes},
      {"largest_free_bytes", failure.is_refusal() ? Json() : Json(failure.largest_free_bytes)},
      {"limit_bytes", or_null(failure.limit_bytes)},
      {"shortfall_bytes", or_null(shortfall)},
      {"shortfall_is", !shortfall ? Json() : Json(failure.is_estimated ? "estimated" : "at least")},
      {"batch_shape", or_null(failure.facts.text("batch_shape"))},
      {"usual_batch_shape", or_null(failure.facts.text("usual_batch_shape"))},
      {"moment_text", moment_text(*process.trace, failure)},
      {"shape_text", shape_text(*process.trace, failure)},
      {"holders", array_of(failure.holders, aged_holder_json)},
      {"kinds", kinds_json(failure.kinds)},
      {"parts", array_of(failure.kinds.parts, part_json)},
      {"lines", array_of(failure.held, line_json)}};
  return joined(joined(joined(owner_json(process, failure.device), place_json(failure.request)),
                       phase_json(*process.trace, failure.phase, failure.stage)),
                figures);
}

Json phase_summary_json(const ProcessSummary& process, const PhaseSummary& summary) {
  const auto device_json = [](const trace::PhaseDevice& row) {
    return Json{{"device", row.device}, {"net_bytes", row.net_bytes}, {"peak_bytes", row.peak_bytes}};
  };
  Json json = joined({{"name", summary.phase->name},
                      {"category", name_of(summary.phase->category)},
                      {"calls", summary.phase->calls},
                      {"outer_calls", summary.phase->outer_calls},
                      {"in_summary", summary.is_telling()},
                      {"net_bytes", summary.net_bytes},
                      {"net_bytes_after_first", summary.net_bytes_after_first},
                      {"peak_bytes", summary.peak_bytes},
                      {"devices", array_of(summary.devices, device_json)}},
                     owner_json(process, trace::kHost));
  json.erase("device");
  return json;
}

Json suppressions_json(const Suppressions& suppressions) {
  return array_of(suppressions.rules(), [](const Suppressions::Rule& rule) {
    return Json{{"pattern", rule.pattern}, {"stacks", rule.stacks}, {"bytes", rule.bytes}};
  });
}

Json findings_json(const Summary& summary) {
  return {{"findings",
           array_of(summary.findings, [&](const Finding& one) { return finding_json(summary, one); })},
          {"unclear_growth",
           array_of(summary.unclear_growth, [&](const Finding& one) { return growth_json(summary, one); })},
          {"job", job_json(summary)}};
}

constexpr std::array kListsByProcess{"processes", "devices", "failures", "phases"};

Json entries_of(const Summary& summary, const ProcessSummary& process, std::string_view list) {
  if (list == "processes") return Json::array({process_json(process)});
  if (list == "failures")
    return array_of(process.failures,
                    [&](const auto& failure) { return failure_json(summary, process, failure); });
  if (list == "phases")
    return array_of(process.phases, [&](const auto& phase) { return phase_summary_json(process, phase); });
  Json devices = Json::array();
  for (const auto& [number, device] : process.devices) {
    if (number != trace::kHost) devices.push_back(gpu_json(summary, process, device));
  }
  return devices;
}

// Indented, as a part of something larger. A string's own line ends are escaped.
std::string nested_text(const Json& json, std::string_view indent) {
  std::string text;
  for (const char character : dump(json, 2)) {
    text += character;
    if (character == '\n') text += indent;
  }
  return text;
}

Json conclusions_json(const Summary& summary, const Suppressions& suppressions) {
  return joined(findings_json(summary),
                {{"suppressions", suppressions_json(suppressions)}, {"fit", fit_json(summary)}});
}

}  // namespace

Json to_json(const Summary& summary) {
  Json json{{"format", kJsonFormat}};
  for (const char* list : kListsByProcess) {
    Json& entries = json[list] = Json::array();
    for (const ProcessSummary& process : summary.processes) {
      for (Json& entry : entries_of(summary, process, list)) entries.push_back(std::move(entry));
    }
  }
  return joined(std::move(json), conclusions_json(summary, {}));
}

// An entry at a time: as one tree, that of a thousand ranks would take gigabytes.
void print_summary_json(const Summary& summary, const Suppressions& suppressions) {
  fmt::print("{{\n  \"format\": {}", kJsonFormat);
  for (const char* list : kListsByProcess) {
    fmt::print(",\n  \"{}\": [", list);
    bool is_first = true;
    for (const ProcessSummary& process : summary.processes) {
      for (const Json& entry : entries_of(summary, process, list))
        fmt::print("{}\n    {}", std::exchange(is_first, false) ? "" : ",", nested_text(entry, "    "));
    }
    fmt::print("{}]", is_first ? "" : "\n  ");
  }
  const Json rest = conclusions_json(summary, suppressions);
  for (const auto& [name, value] : rest.items())
    fmt::print(",\n  \"{}\": {}", name, nested_text(value, "  "));
  fmt::print("\n}}\n");
}

std::string leaks_json(const Summary& summary, const Suppressions& suppressions) {
  const Json head{{"format", kJsonFormat},
                  {"simulated", summary.is_simulated()},
                  {"dropped_events", summary.dropped_events()}};
  return dump(
      joined(joined(head, findings_json(summary)), {{"suppressions", suppressions_json(suppressions)}}), 2);
}

}  // namespace gpumemtrace::analyzer
