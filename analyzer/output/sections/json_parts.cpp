#include "analyzer/output/sections/json_parts.h"

#include <cmath>
#include <set>

#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {

Json joined(Json first, const Json& second) {
  first.update(second);
  return first;
}

// File names need not be UTF-8. Escaping all but ASCII keeps control characters from a terminal.
std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

double seconds(int64_t ns) { return std::round(static_cast<double>(ns) / 1e3) / 1e6; }
Json device_json(int device) { return device == trace::kHost ? Json() : Json(device); }

static Json location_json(const trace::Frame* frame) {
  if (!frame) return nullptr;
  return {{"file", source_path(*frame)},
          {"line", or_null(frame->line)},
          {"function", or_null(frame->function)},
          {"source", or_null(frame->source)}};
}

static Json inside_json(const FrameBytes& part) {
  const trace::Frame& frame = *part.frame;
  const auto installed = installed_path(frame.file);
  const bool is_package = installed && !frame.module_offset;
  const std::string package = is_package ? std::string(trace::package_of(*installed))
                                         : std::filesystem::path(frame.file).filename().string();
  // `line` is a line of `file`, which for a native frame is the module.
  const bool is_native = frame.module_offset.has_value();
  return joined(
      joined({{"package", package}, {"version", or_null(version_of(frame))}}, location_json(&frame)),
      {{"file", installed.value_or(frame.file)},
       {"line", is_native ? Json() : or_null(frame.line)},
       {"offset", or_null(frame.module_offset)},
       {"source_file", or_null(frame.source_file)},
       {"source_line", is_native ? or_null(frame.line) : Json()},
       {"bytes", part.bytes}});
}

Json place_json(const Line& line) {
  return {{"location", location_json(line.location)}, {"inside", array_of(line.inside, inside_json)}};
}

Json line_json(const Line& line) {
  return joined(place_json(line), {{"bytes", line.bytes}, {"blocks", line.blocks}});
}

Json owner_json(const ProcessSummary& process, int device) {
  return {{"process_index", process.index},
          {"pid", process.trace->process.pid},
          {"rank", or_null(process.trace->process.rank)},
          {"device", device_json(device)}};
}

// Without the agent nothing is known of phases, which is not the same as being in none.
Json phase_json(const trace::Trace& trace, int64_t phase, trace::Stage stage) {
  return {{"phase", trace.phases.empty() ? Json() : Json(name_of(trace.category(phase)))},
          {"phase_name", phase ? Json(trace.phase(phase)->name) : Json()},
          {"stage", stage == trace::Stage::kNone ? Json() : Json(name_of(stage))}};
}

Json holder_json(const Holder& holder) {
  Json traits = Json::array();
  for (size_t index = 0; index < names_of(Trait{}).size(); ++index) {
    if (const auto trait = static_cast<Trait>(index); holder.has(trait)) traits.push_back(name_of(trait));
  }
  return {{"path", holder_text(holder)},
          {"bytes", holder.bytes},
          {"blocks", holder.blocks},
          {"traits", traits},
          {"note", holder_note(holder)}};
}

Json aged_holder_json(const AgedHolder& holder) {
  return joined(holder_json(holder), {{"path", holder_text(holder)}, {"age", name_of(holder.age)}});
}

Json remedy_json(const Remedy& remedy) {
  return {{"id", name_of(remedy.id)},
          {"text", remedy_text(remedy)},
          {"flags", remedy.flags.empty() ? Json() : Json(remedy.flags)},
          {"saves_bytes", or_null(remedy.saves_bytes)},
          {"enough", or_null(remedy.is_enough)},
          {"effect_text", effect_text(remedy)}};
}

static Json loop_json(const std::optional<NamedLoop>& loop) {
  if (!loop) return nullptr;
  const Json unknown{{"file", nullptr}, {"line", nullptr}, {"function", nullptr}, {"source", nullptr}};
  return joined(loop->statement ? location_json(loop->statement) : unknown,
                {{"name", name_of(loop->unit)}, {"text", iteration_text(*loop)}});
}

static Json place_of_finding_json(const Summary& summary, const Finding& finding) {
  const ProcessSummary& process = summary.processes[finding.process];
  Json locations = Json::array();
  for (const Line& line : finding.lines) {
    if (!line.location) continue;
    locations.push_back(joined(location_json(line.location),
                               {{"bytes", line.bytes}, {"callers", array_of(line.callers, location_json)}}));
  }
  const auto alike_json = [&](const Owner& owner) {
    return owner_json(summary.processes[owner.process], owner.device);
  };
  std::set<int64_t> ranks;
  const auto add_rank = [&](size_t index) {
    if (const auto& rank = summary.processes[index].trace->process.rank) ranks.insert(*rank);
  };
  add_rank(finding.process);
  for (const Owner& owner : finding.alike) add_rank(owner.process);
  return joined(
      joined(owner_json(process, finding.device), phase_json(*process.trace, finding.phase, finding.stage)),
      {{"during", finding.range ? Json(process.trace->phase(finding.range)->name) : Json()},
       {"layer", name_of(finding.layer)},
       {"library", finding.library.empty() ? Json() : Json(finding.library)},
       {"headline", wording_of(*process.trace, finding).headline},
       {"bytes", finding.bytes},
       {"start_seconds", seconds(finding.start_ns)},
       {"end_seconds", seconds(finding.end_ns)},
       {"also_on", array_of(finding.alike, alike_json)},
       {"also_on_text", owners_text(summary, finding.alike)},
       {"ranks", ranks},
       {"locations", locations},
       {"inside", array_of(inside_of(finding.lines), inside_json)},
       {"holders", array_of(finding.holders, holder_json)}});
}

Json growth_json(const Summary& summary, const Finding& finding) {
  const auto change_json = [](const DeviceChange& change) {
    return Json{{"device", change.device},
                {"before_bytes", or_null(change.before_bytes)},
                {"after_bytes", change.after_bytes}};
  };
  const auto neighbour_json = [](const trace::Neighbour& other) {
    return Json{{"pid", other.pid}, {"bytes", or_null(other.bytes)}};
  };
  const auto* crowd = std::get_if<causes::CrowdedOut>(&finding.cause);
  const Wording wording = wording_of(*summary.processes[finding.process].trace, finding);
  Json figures = Json::object();
  for (const auto& [name, value] : wording.figures) figures[name] = value;
  return joined(place_of_finding_json(summary, finding),
                {{"explains_failure", finding.explains_failure},
                 {"shape", finding.shape() ? Json(name_of(*finding.shape())) : Json()},
                 {"loop", loop_json(finding.loop)},
                 {"bytes_per_iteration", or_null(finding.bytes_per_iteration)},
                 {"iterations", or_null(finding.iterations)},
                 {"devices", array_of(finding.devices, change_json)},
                 {"other_processes", crowd ? array_of(crowd->neighbours, neighbour_json) : Json::array()},
                 {"figures", figures},
                 {"evidence", wording.evidence},
                 {"ruled_out", wording.ruled_out},
                 {"advice", finding.remedies.empty() ? Json() : Json(remedy_text(finding.remedies.front()))},
                 {"remedies", array_of(finding.remedies, remedy_json)}});
}

Json finding_json(const Summary& summary, const Finding& finding) {
  return joined({{"verdict", name_of(finding.verdict)}}, growth_json(summary, finding));
}

}  // namespace gpumemtrace::analyzer
