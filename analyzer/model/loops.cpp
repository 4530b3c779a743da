#include "analyzer/model/loops.h"

#include <cmath>
#include <ranges>

#include "analyzer/model/code.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/model/vllm.h"
#include "trace/marks.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;

bool is_once_in_each(int64_t count, const trace::Loop& loop) {
  return std::abs(count - loop.iterations) <= kSameCount.of(loop.iterations);
}

// The user's function that a library's loop calls, such as a request's handler. A model is no such function.
const trace::Frame* callee_of(const trace::Trace& trace, const trace::Frame& statement,
                              const trace::Site& site) {
  const trace::Frame* callee = nullptr;
  for (const trace::Stack* node : path_of(trace, site.stack)) {
    const trace::Frame& frame = trace.frame(node->frame);
    if (frame.function == statement.function && frame.file == statement.file)
      return callee && callee->function != "forward" ? callee : nullptr;
    if (is_users(frame)) callee = &frame;
  }
  return nullptr;
}

}  // namespace

std::vector<LoopHistory> loop_histories_of(const trace::Trace& trace, const trace::Site& site) {
  std::vector<LoopHistory> histories;
  const auto windows = std::ranges::equal_range(trace.loop_windows, site.id, {}, &trace::LoopWindow::site);
  for (const auto& summary :
       std::ranges::equal_range(trace.site_loops, site.id, {}, &trace::SiteLoop::site)) {
    const auto own = std::ranges::equal_range(windows, summary.loop, {}, &trace::LoopWindow::loop);
    if (!own.empty()) histories.push_back({trace.loops[summary.loop - 1], summary, {own.begin(), own.end()}});
  }
  return histories;
}

int64_t iteration_at(const trace::Trace& trace, const LoopHistory& history, int64_t time_ns) {
  const trace::Loop& loop = history.loop;
  int64_t iteration = 0;
  for (const trace::LoopWindow& window : history.windows) {
    if (window.start_ns <= time_ns) iteration = window.last_iteration;
  }
  for (const auto& mark : std::ranges::equal_range(trace.loop_marks, loop.id, {}, &trace::LoopMark::loop)) {
    if (mark.start_ns <= time_ns) iteration = std::max(iteration, mark.iteration);
  }
  return loop.id || time_ns < loop.end_ns ? iteration : loop.iterations;
}

const trace::Frame* statement_of(const trace::Trace& trace, const trace::Loop& loop) {
  return loop.id ? &trace.frame(trace.stack(loop.statement).frame) : nullptr;
}

NamedLoop name_loop(const trace::Trace& trace, const trace::Loop& loop, const trace::Site& site) {
  const trace::Frame* statement = statement_of(trace, loop);
  const auto named = [&](Unit unit, std::string callee = "") {
    return NamedLoop{loop.id, statement, unit, std::move(callee)};
  };
  const Category category = trace.category(site.phase);
  const auto marked = std::ranges::find(trace.phases, trace::kJobsStepName, &trace::Phase::name);
  if ((marked != trace.phases.end() && is_once_in_each(marked->calls, loop)) ||
      is_once_in_each(loop.steps, loop))
    return named(Unit::kStep);
  if (loop.kind == trace::LoopKind::kCalls && statement)
    return named(Unit::kCall, statement->function.value_or(""));
  if (loop.steps && is_once_in_each(loop.backwards, loop)) return named(Unit::kBatch);
  const bool is_librarys = statement && !is_users(*statement);
  const bool calls_model = is_once_in_each(loop.model_calls, loop);
  if (calls_model && is_librarys && vllm_phase(trace, site.phase)) return named(Unit::kStep);
  if (calls_model && category == Category::kGenerate && is_librarys) return named(Unit::kToken);
  if (const trace::Frame* callee = is_librarys ? callee_of(trace, *statement, site) : nullptr)
    return named(Unit::kCall, callee->function.value_or(""));
  if (calls_model && category == Category::kEval) return named(Unit::kBatch);
  const bool is_phases = !statement && site.phase && site.in_operation && category != Category::kTrain &&
                         category != Category::kEval;
  return is_phases ? named(Unit::kCall, trace.phase(site.phase)->name) : named(Unit::kIteration);
}

}  // namespace gpumemtrace::analyzer
