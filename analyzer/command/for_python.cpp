// The unlisted commands through which the Python package reads traces. Their JSON may change with it.
#include <iostream>

#include "analyzer/command/commands.h"
#include "analyzer/input/load.h"
#include "analyzer/output/sections/json_parts.h"
#include "analyzer/output/text/variables.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"
#include "analyzer/verdicts/leak_advice.h"
#include "trace/marks.h"

namespace gpumemtrace::analyzer {
namespace {

// A list of python/gpumemtrace/explanation.py's Share.
std::vector<HeldBlocks> held_blocks_in(const trace::Trace& trace, const Json& rows) {
  std::vector<HeldBlocks> held;
  for (const Json& row : rows) {
    trace::Traits traits;
    for (const Json& name : row.at("traits")) traits = traits | traits_named(name);
    const size_t site = row.at("site");
    held.push_back({site ? &trace.sites.at(site - 1) : nullptr,
                    row.at("device"),
                    row.at("is_workspace"),
                    {row.at("path"), traits, row.at("bytes"), row.at("blocks"), row.at("visible_bytes")}});
  }
  return held;
}

Json described_line_json(const Line& line) {
  const trace::Frame* frame = line.main_frame();
  const bool has_inside = line.location && !line.inside.empty();
  return {{"text", frame_text(frame)},
          {"file", frame ? Json(source_path(*frame)) : Json()},
          {"line", frame ? or_null(frame->line) : Json()},
          {"function", frame ? or_null(frame->function) : Json()},
          {"source", frame ? or_null(frame->source) : Json()},
          {"inside", has_inside ? Json(frame_text(*line.inside.front().frame)) : Json()},
          {"bytes", line.bytes},
          {"blocks", line.blocks}};
}

// For when the memory should not be there.
std::string advice_on(const trace::Trace& trace, const Variable& variable) {
  if (variable.shares.empty()) return "";
  Finding finding;
  attribute_to(trace, variable.shares, finding);
  finding.holders = variable.paths;
  finding.layer = variable.shares.front().site->layer;
  return remedy_text({leak_remedy(trace, variable.shares, false, finding)});
}

Json variable_json(const trace::Trace& trace, const Variable& variable) {
  const auto route_json = [&](const Holder& path) {
    Json json = holder_json(path);
    json["path"] = path_text(variable, path);
    if (variable.is_workspace) json["traits"].push_back("workspace");
    return json;
  };
  return {{"name", variable_name(variable)},
          {"device", variable.device},
          {"bytes", variable.bytes},
          {"library", variable.library.empty() ? Json() : Json(variable.library)},
          {"routes", array_of(variable.paths, route_json)},
          {"lines", array_of(variable.lines, described_line_json)},
          {"sites", array_of(variable.shares, [](const Share& share) { return share.site->id; })},
          {"advice", advice_on(trace, variable)},
          {"text", variable_text(variable)}};
}

void add_history(const ProcessSummary& process, Json& out) {
  const trace::Trace& trace = *process.trace;
  for (const trace::TimelineWindow& window : trace.timeline) {
    Json row = owner_json(process, window.device);
    row.update({{"layer", name_of(window.layer)},
                {"start_seconds", seconds(window.start_ns)},
                {"end_seconds", seconds(window.end_ns)},
                {"least_bytes", window.least_bytes},
                {"greatest_bytes", window.greatest_bytes},
                {"last_bytes", window.last_bytes}});
    out["timeline"].push_back(std::move(row));
  }
  for (const trace::PhaseSpan& span : trace.phase_spans) {
    const trace::Phase& phase = *trace.phase(span.phase);
    const bool is_mark = phase.name.starts_with(trace::kMarkPrefix);
    Json row = owner_json(process, trace::kHost);
    row.erase("device");
    row.update({{"name", phase.name.substr(is_mark ? trace::kMarkPrefix.size() : 0)},
                {"start_seconds", seconds(span.start_ns)},
                {"end_seconds", seconds(span.end_ns)},
                {"calls", span.calls}});
    if (!is_mark) row["category"] = name_of(phase.category);
    out[is_mark ? "marks" : "spans"].push_back(std::move(row));
  }
}

}  // namespace

int load_for_python(const Options& options) {
  const Job job = load_job(options.traces, trace::Depth::kDetail);
  const Summary found = summarise(job);
  Json out{{"summary", to_json(found)},
           {"timeline", Json::array()},
           {"spans", Json::array()},
           {"marks", Json::array()}};
  for (const ProcessSummary& process : found.processes) add_history(process, out);
  fmt::print("{}\n", dump(out, -1));
  return kFine;
}

int explain_for_python(const Options& options) {
  const Job job = load_job(options.traces);
  const trace::Trace& trace = job.front();
  const auto variables = variables_of(trace, held_blocks_in(trace, Json::parse(std::cin)));
  fmt::print("{}\n",
             dump(array_of(variables, [&](const Variable& one) { return variable_json(trace, one); }), -1));
  return kFine;
}

int explain_for_notebook(const Options& options) {
  const Job job = load_job(options.traces);
  const trace::Trace& trace = job.front();
  const Json given = Json::parse(std::cin);
  CellRuns runs;
  for (const Json& run : given.at("runs")) runs[run.at("name")] = {run.at("number"), run.at("cell")};
  const auto held = held_blocks_in(trace, given.at("shares"));
  fmt::print("{}", traps_text(variables_of(trace, held), find_reruns(trace, runs, held)));
  return kFine;
}

}  // namespace gpumemtrace::analyzer
