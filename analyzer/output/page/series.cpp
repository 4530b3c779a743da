#include "analyzer/output/page/series.h"

#include "analyzer/output/page/allowance.h"
#include "analyzer/output/sections/loop_words.h"

namespace gpumemtrace::analyzer {
namespace {

template <class Row>
auto thinned_rows(const std::vector<Row>& rows, size_t wanted) {
  return thinned(
      std::span(rows), wanted, [](const Row& row) { return row.start_ns; },
      [](const Row& row) { return row.end_ns; });
}

void add_timelines(const ProcessSummary& process, size_t wanted, Json& out) {
  using Window = trace::TimelineWindow;
  std::map<std::pair<int, trace::Layer>, std::vector<Window>> layers;
  for (const Window& window : process.trace->timeline)
    layers[{window.device, window.layer}].push_back(window);
  for (const auto& [key, windows] : layers) {
    Json json{
        {"process_index", process.index}, {"device", device_json(key.first)}, {"layer", name_of(key.second)}};
    for (const auto run : thinned_rows(windows, wanted)) {
      json["start_seconds"].push_back(seconds(run.front().start_ns));
      json["end_seconds"].push_back(seconds(run.back().end_ns));
      json["least_bytes"].push_back(std::ranges::min(run, {}, &Window::least_bytes).least_bytes);
      json["greatest_bytes"].push_back(std::ranges::max(run, {}, &Window::greatest_bytes).greatest_bytes);
      json["last_bytes"].push_back(run.back().last_bytes);
    }
    out.push_back(std::move(json));
  }
}

// A phase is a band if it is in the summary's table and memory is attributed to it: a step or a batch is only
// part of its loop.
void add_bands(const ProcessSummary& process, size_t wanted, Json& out) {
  const trace::Trace& trace = *process.trace;
  std::map<int64_t, std::vector<trace::PhaseSpan>> phases;
  for (const trace::PhaseSpan& span : trace.phase_spans) phases[span.phase].push_back(span);
  for (const auto& [id, spans] : phases) {
    const PhaseSummary& phase = process.phases[id - 1];
    const bool is_part_of_loop = phase.phase->category == trace::Category::kTrain &&
                                 std::ranges::find(trace.sites, id, &trace::Site::phase) == trace.sites.end();
    if (!phase.is_telling() || is_part_of_loop) continue;
    Json json{{"process_index", process.index},
              {"name", phase.phase->name},
              {"category", name_of(phase.phase->category)}};
    for (const auto run : thinned_rows(spans, wanted)) {
      int64_t calls = 0, busy_ns = 0;
      for (const trace::PhaseSpan& span : run) {
        calls += span.calls;
        busy_ns += span.busy_ns;
      }
      json["start_seconds"].push_back(seconds(run.front().start_ns));
      json["end_seconds"].push_back(seconds(run.back().end_ns));
      json["calls"].push_back(calls);
      json["busy_seconds"].push_back(seconds(busy_ns));
    }
    out.push_back(std::move(json));
  }
}

// An inferred loop has no recorded end, so its last iteration is taken to be as long as those before it.
int64_t end_of(const CountedLoop& loop, const std::vector<trace::Batch>& marks) {
  const trace::Batch& last = marks.back();
  int64_t end_ns = last.start_ns;
  for (const trace::Loop* row : loop.rows) end_ns = std::max(end_ns, row->end_ns);
  if (!loop.is_inferred() || marks.size() < 2) return end_ns;
  const trace::Batch& before = marks[marks.size() - 2];
  return end_ns + (last.start_ns - before.start_ns) / std::max<int64_t>(1, last.number - before.number);
}

void add_pace(const ProcessSummary& process, const CountedLoop& loop, size_t wanted, Json& out) {
  const std::vector<trace::Batch> marks = marks_of(*process.trace, loop);
  if (marks.empty()) return;
  Json json{{"process_index", process.index},
            {"loop", counted_loop_json(loop)},
            {"meaning", "iterations of " + counted_loop_text(loop)},
            {"end_seconds", seconds(end_of(loop, marks))}};
  const size_t count = marks.size(), stride = (count + wanted - 1) / wanted;
  for (size_t index = 0; index < count; ++index) {
    if (index % stride && index + 1 < count) continue;
    json["numbers"].push_back(marks[index].number);
    json["seconds"].push_back(seconds(marks[index].start_ns));
  }
  out.push_back(std::move(json));
}

}  // namespace

Json series_json(const Summary& summary, const Axes& axes, int runs) {
  Json timelines = Json::array(), bands = Json::array(), paces = Json::array();
  for (const ProcessSummary& process : summary.processes) {
    const PageAllowance allowance = page_allowance(summary, process, runs);
    add_timelines(process, allowance.windows, timelines);
    add_bands(process, allowance.spans, bands);
    if (axes.contains(process.index)) add_pace(process, axes.at(process.index), allowance.windows, paces);
  }
  return {{"timelines", timelines}, {"bands", bands}, {"paces", paces}};
}

}  // namespace gpumemtrace::analyzer
