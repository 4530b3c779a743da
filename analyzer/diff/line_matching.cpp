#include "analyzer/diff/line_matching.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/diff/line_pairs.h"

namespace gpumemtrace::analyzer {
namespace {

// Without the version of a library. Two builds of a program are often kept under two names, so that has none.
std::string module_of(const trace::Frame& frame) {
  const std::string name = std::filesystem::path(frame.file).filename();
  return name.find(".so") == std::string::npos ? "" : name.substr(0, name.find('.'));
}

}  // namespace

LineMatching::LineMatching(const Summary& old_run, const Summary& new_run)
    : python_lines_(pair_lines(old_run, new_run)) {
  for (const Summary* run : {&old_run, &new_run}) {
    for (const ProcessSummary& process : run->processes) learn(*process.trace);
  }
}

void LineMatching::learn(const trace::Trace& trace) {
  std::map<std::string, Build> builds;
  for (const trace::Frame& frame : trace.frames) {
    if (!frame.module_offset) continue;
    Build& build = builds[module_of(frame)];
    build.id = frame.build_id.value_or(trace.path);
    build.has_functions |= frame.function.has_value();
    build.has_lines |= frame.line.has_value();
    if (frame.function && !frame.source) lacking_text_.insert(*frame.function);
  }
  for (const auto& [module, build] : builds) builds_[module].insert(build);
}

// Offsets and line numbers hold only within one build.
LineMatching::Grain LineMatching::grain_of(const trace::Frame& frame) const {
  if (!frame.module_offset) return Grain::kText;
  const std::set<Build>& builds = builds_.at(module_of(frame));
  if (!std::ranges::all_of(builds, &Build::has_functions) || !frame.function)
    return builds.size() == 1 ? Grain::kPosition : Grain::kModule;
  if (!lacking_text_.contains(*frame.function)) return Grain::kText;
  return builds.size() == 1 ? Grain::kPosition : Grain::kFunction;
}

// A line keeps its function and its text when it moves, and when its file does.
std::string LineMatching::identity_of(const trace::Frame* frame) const {
  if (!frame) return {};
  if (!frame->module_offset) return std::to_string(python_lines_.at(frame));
  const std::string function = frame->function.value_or("");
  switch (grain_of(*frame)) {
    case Grain::kText:
      return fmt::format("{}\n{}", function, frame->source.value_or(""));
    case Grain::kFunction:
      return function + '\n';
    case Grain::kModule:
      return module_of(*frame) + '+';
    case Grain::kPosition:
      break;
  }
  return fmt::format("{}+{}:{}", module_of(*frame), function, frame->line.value_or(*frame->module_offset));
}

Identities LineMatching::identities_of(const Finding& finding) const {
  Identities identities;
  for (const Line& line : finding.lines) identities.insert(identity_of(line.main_frame()));
  return identities;
}

const Line* LineMatching::shown_for(const Line* line) {
  const trace::Frame* frame = line->main_frame();
  const Grain grain = frame ? grain_of(*frame) : Grain::kText;
  if (grain != Grain::kFunction && grain != Grain::kModule) return line;
  Whole& whole = wholes_.emplace_back(Whole{{.file = frame->file}});
  if (grain == Grain::kFunction) whole.frame.function = frame->function;
  whole.line = {.inside = {{&whole.frame, line->bytes}}, .bytes = line->bytes, .phase = line->phase};
  return &whole.line;
}

}  // namespace gpumemtrace::analyzer
