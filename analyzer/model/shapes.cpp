#include "analyzer/model/shapes.h"

#include <cmath>

#include "analyzer/model/code.h"
#include "analyzer/model/libraries.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Failure;
using trace::Site;
using trace::Stage;
using trace::Trace;

// One site's rise in one loop.
struct Candidate {
  const LoopHistory* history;
  Trend trend;
};

// Whether the loop is part of one call that the job made: of a model, or of `generate`.
bool is_within_call(const Trace& trace, const trace::Loop& loop, const Site& site) {
  return loop.kind == trace::LoopKind::kInOperation ||
         (loop.id && trace.category(site.phase) == Category::kGenerate &&
          !is_users(*statement_of(trace, loop)));
}

// Growth belongs to the innermost loop in which it is even: flat within each trial and rising across trials
// is per trial. The job's own work comes before a loop over layers or tensors within that.
std::optional<Candidate> choose_loop(const Trace& trace, const Site& site,
                                     const std::vector<LoopHistory>& histories, int64_t time_ns) {
  std::vector<Candidate> candidates;
  int64_t most_bytes = 0;
  for (const LoopHistory& history : histories) {
    const auto trend = trend_of(trace, history, time_ns);
    if (!trend) continue;
    candidates.push_back({&history, *trend});
    most_bytes = std::max(most_bytes, trend->bytes);
  }
  if (candidates.empty()) return std::nullopt;
  return std::ranges::max(candidates, {}, [&](const Candidate& one) {
    const auto& [history, trend] = one;
    const trace::Loop& loop = history->loop;
    // The recorder leaves the first two iterations of each run out of that gain.
    const Fraction counted{loop.iterations - 2 * loop.runs, loop.iterations};
    const bool rises_within_runs =
        loop.runs == 1 || (counted.numerator > 0 && history->summary.bytes_gained_in_runs >=
                                                        kGainedInRuns.of(counted.of(trend.bytes)));
    // Threads blur that gain, but a rise in most iterations tells as much.
    const bool rises_throughout =
        history->summary.rises >= kGainedInRuns.of(loop.iterations) && trend.rises > 2 * loop.runs;
    const trace::Frame* statement = statement_of(trace, loop);
    const bool is_jobs = loop.model_calls > 0 || !statement || is_users(*statement);
    const bool lasts = !trend.is_one_round && trend.slope == Slope::kEven && trend.rises >= kFewestIterations;
    const bool is_under_way = time_ns < trace.process.duration_ns;
    const bool is_large = trend.bytes >= kMost.of(most_bytes);
    return std::tuple(is_large && is_jobs, is_under_way ? is_large : lasts, is_large,
                      rises_within_runs || rises_throughout || &one == candidates.data(),
                      !is_within_call(trace, loop, site), loop.model_calls > 0, loop.id);
  });
}

bool is_model_in_use(const Growth& growth) {
  return growth.holder.is_model() && growth.site->model_bytes >= kMost.of(growth.trend.bytes);
}

// How long the job went on after the loop, in multiples of the loop. It is measured in allocations, which
// do not depend on the machine's speed.
bool is_long_before(const trace::Loop& loop, int64_t allocations, Fraction length) {
  return allocations - loop.last_allocation > length.of(loop.last_allocation - loop.first_allocation + 1);
}

}  // namespace

bool Shapes::does_work(const Growth& growth) const {
  return growth.loop.model_calls > 0 || growth.site->stage == Stage::kForward ||
         others_.recycle_beside(*growth.site);
}

// Building a model or a data set, or filling buffers, is a loop too.
bool Shapes::is_set_up(const Growth& growth) const {
  const Site& site = *growth.site;
  const Holder& holder = growth.holder;
  if (growth.loop.kind == trace::LoopKind::kInOperation && growth.loop.repeats < kMost.of(growth.trend.rises))
    return true;  // Each iteration is another layer.
  if (growth.loop.model_calls > 0 || site.stage != Stage::kNone) return false;
  if (holder.is_unintended()) return false;
  if (others_.call_models_only_after(site) || (growth.loop.id && is_model_in_use(growth))) return true;
  return !does_work(growth) && is_long_before(growth.loop, trace_.process.progress.allocations, kRestOfJob);
}

bool Shapes::waits_for_backward(const Growth& growth, const LoopHistory& history) const {
  const Site& site = *growth.site;
  if (history.summary.released_by_backward) return true;
  if (!growth.holder.path.empty() && !growth.holder.has(Trait::kGraph)) return false;
  if (growth.loop.kind == trace::LoopKind::kInOperation)
    return facts_.text("builds_graph") && site.stage == Stage::kForward;
  if ((!growth.failure && !trace_.running) || !growth.loop.id ||
      trace_.category(site.phase) != Category::kTrain || !growth.holder.has(Trait::kGraph))
    return false;
  // A backward pass has followed each earlier run of the loop.
  if (growth.loop.parent && growth.loop.runs > 1 && growth.loop.backwards == 0 &&
      trace_.loops[growth.loop.parent - 1].backwards == growth.loop.runs - 1)
    return true;
  // The first round has shown nothing yet. The job has an optimizer, and has not come to its step.
  return (growth.failure ? growth.failure->progress : trace_.process.progress).steps == 0 &&
         facts_.text("optimizer");
}

bool Shapes::follows_input(const Growth& growth) const {
  const Site& site = *growth.site;
  if (!growth.trend.is_regrown) return false;
  // A library's model keeps the keys and values of all that it has been given.
  if (trace_.category(site.phase) == Category::kGenerate) return true;
  if (site.stage == Stage::kForward &&
      !is_users(trace_.frame(trace_.stack(site.stack ? site.stack : site.native_stack).frame)))
    return true;
  return growth.loop.larger_inputs ? growth.loop.larger_inputs > kMost.of(growth.trend.rises)
                                   : others_.grow_beside(site);
}

// A library's handle on each thread, or each thread's latest result. A thread enters its outermost loop once.
bool Shapes::is_per_thread(const Growth& growth, const LoopHistory& history) const {
  const Site& site = *growth.site;
  const trace::Loop* outermost = &growth.loop;
  while (outermost->parent) outermost = &trace_.loops[outermost->parent - 1];
  if (site.layer == trace::Layer::kDriver)
    return site.allocations <= outermost->runs && library_of(trace_, site) != kOwnCode;
  const int64_t blocks = history.summary.last_blocks;
  return growth.holder.has(Trait::kThread) && blocks <= outermost->runs &&
         blocks < kMost.of(site.allocations);
}

// What ends only because the job ends was not given back. What a call builds up for itself always is.
bool Shapes::is_given_back(const Growth& growth, const LoopHistory& history) const {
  const int64_t released_at = history.summary.released_at;
  if (growth.trend.is_one_round || (released_at && released_at < trace_.process.progress.allocations))
    return true;
  // Unless it was joined into one tensor first.
  if (released_at && others_.largest_block_after(*growth.site) >= kJoinedParts.of(growth.trend.bytes) &&
      !growth.trend.is_regrown)
    return true;
  if (!is_within_call(trace_, growth.loop, *growth.site)) return false;
  const std::string function = statement_of(trace_, growth.loop)->function.value_or("");
  return growth.holder.root().starts_with(function + "():") && !growth.holder.root().ends_with(" self");
}

std::optional<GrowthShape> Shapes::shape_of(const Growth& growth, const LoopHistory& history) const {
  using enum GrowthShape;
  const Trend& trend = growth.trend;
  const int64_t allocations =
      growth.failure ? growth.failure->progress.allocations : trace_.process.progress.allocations;
  if (is_set_up(growth)) return std::nullopt;
  if (waits_for_backward(growth, history)) return kForBackward;
  if (follows_input(growth)) return kFollowsInput;
  // A save or a load that gave back all that it took has piled up nothing.
  if (growth.loop.kind == trace::LoopKind::kInOperation && is_copying(trace_.category(growth.site->phase)) &&
      history.summary.released_at && !growth.failure)
    return std::nullopt;
  const bool builds_model =
      growth.loop.model_calls == 0 && !growth.holder.is_unintended() &&
      (growth.loop.id || !others_.recycle_beside(*growth.site)) &&
      (is_copying(trace_.category(growth.site->phase)) || is_building_module(trace_, *growth.site));
  // What makes up most of a job is its loop, and no single statement.
  const bool is_most_of_job =
      growth.loop.last_allocation - growth.loop.first_allocation >= kMost.of(allocations);
  if (history.may_be_one_call || builds_model || (!does_work(growth) && !is_most_of_job))
    return is_long_before(growth.loop, allocations, kRestOfJob) ? std::nullopt : std::optional(kMaybeOneCall);
  if (growth.failure) return kUntilFull;
  if (is_per_thread(growth, history)) return std::nullopt;
  if (growth.full_bytes) return kBounded;
  if (is_given_back(growth, history)) return kGathered;
  const bool is_built_for_use = is_long_before(growth.loop, allocations, kLongUse) && !growth.is_hidden();
  if (trend.slope == Slope::kStopped || is_built_for_use)
    return is_model_in_use(growth) ? std::nullopt : std::optional(kPlateau);
  if (trend.slope == Slope::kSlowing) return kSlowing;
  // A recorded loop that rose in every iteration needs fewer of them.
  const bool rose_each_time = growth.loop.id && trend.rises >= growth.loop.iterations - 1;
  return trend.slope == Slope::kEven && trend.rises >= (rose_each_time ? kFewestEvenRises : kFewestIterations)
             ? kRising
             : kTooShort;
}

std::optional<Growth> Shapes::growth_of(const Site& site, const Failure* failure) const {
  std::vector<LoopHistory> histories = loop_histories_of(trace_, site);
  if (histories.empty()) {
    auto inferred = others_.infer_loop(site);
    if (!inferred) return std::nullopt;
    histories.push_back(std::move(*inferred));
  }
  const auto chosen = choose_loop(trace_, site, histories, failure ? failure->time_ns : INT64_MAX);
  if (!chosen) return std::nullopt;
  const auto& [history, trend] = *chosen;
  if (failure && (trend.slope == Slope::kStopped ||
                  is_long_before(history->loop, failure->progress.allocations, kRestOfJob)))
    return std::nullopt;
  // A few jumps far apart are a warm-up, or what odd iterations have left.
  if (trend.rises < kFewestEvenRises && trend.iterations > 2 * trend.rises) return std::nullopt;
  const std::vector<Holder> holders = holders_of(trace_, {{&site, 0, 0}});
  Growth growth{
      &site,  history->loop, trend, GrowthShape::kRising, holders.empty() ? Holder{} : holders.front(),
      failure};
  growth.loop.iterations =
      std::llround(static_cast<double>(growth.loop.iterations) * history->iterations_per_hit);
  const History windows = history_of(trace_, site);
  growth.trend.bytes =
      std::min(trend.bytes, std::ranges::max(windows, {}, &trace::SiteWindow::greatest_bytes).greatest_bytes);
  const auto bound = std::ranges::equal_range(trace_.bounds, site.id, {}, &trace::Bound::site);
  growth.full_bytes = bound.empty() ? 0 : bound.front().full_bytes;
  const auto shape = shape_of(growth, *history);
  if (!shape) return std::nullopt;
  growth.shape = *shape;
  return growth;
}

}  // namespace gpumemtrace::analyzer
