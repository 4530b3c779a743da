#include "analyzer/model/other_sites.h"

#include <cmath>
#include <ranges>

#include "analyzer/model/recurrence.h"
#include "analyzer/model/steady_state.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Site;
using trace::SiteWindow;

bool is_ever_larger_temporary(History history) {
  if (std::ssize(history) < kFewestIterations) return false;
  // By thirds, because the allocator's rounding blurs single windows.
  const size_t third = history.size() / 3;
  const auto greatest = [](History part) {
    return std::ranges::max(part, {}, &SiteWindow::greatest_bytes).greatest_bytes;
  };
  const int64_t early = greatest(history.first(third)), middle = greatest(history.subspan(third, third));
  return std::ranges::all_of(history, [](const SiteWindow& window) { return window.least_bytes == 0; }) &&
         middle > kLargerTemporary.of(early) && greatest(history.last(third)) > kLargerTemporary.of(middle);
}

LoopHistory in_own_hits(const Site& site, History history) {
  LoopHistory own;
  int64_t hits = 0;
  for (const SiteWindow& window : history) {
    // A window has only the time of its last hit.
    const int64_t start_ns =
        window.hits == 1 || own.windows.empty() ? window.end_ns : (&window - 1)->end_ns + 1;
    own.windows.push_back({site.id, 0, window.position, window.hits, hits + 1, hits + window.hits, start_ns,
                           window.least_bytes, window.last_blocks, window.greatest_bytes});
    hits += window.hits;
  }
  // The climb was sampled as iterations began, and its last one's hits come after that.
  const trace::Climb& climb = site.climb;
  const auto samples = static_cast<double>(climb.iterations > 1 ? climb.iterations : climb.hits);
  const double per_hit = static_cast<double>(climb.end_bytes - climb.start_bytes) * samples /
                         std::max(1.0, (samples - 1) * static_cast<double>(climb.hits));
  own.summary = {
      .site = site.id,
      .rises = hits,
      .last_bytes = climb.start_bytes + std::llround(per_hit * static_cast<double>(climb.hits - 1)),
      .last_blocks = history.back().last_blocks - 1,
      .climb = {hits - climb.hits + 1, climb.start_ns, climb.start_bytes, climb.start_blocks, climb.rises},
      .released_at = site.live_bytes < kMost.of(history.back().last_bytes) ? site.last_free : 0};
  own.loop = {.runs = 1,
              .iterations = hits,
              .first_allocation = site.first_allocation,
              .last_allocation = site.last_allocation,
              .end_ns = history.back().end_ns};
  return own;
}

// A cache fills at first in every iteration, and then ever more rarely.
bool slows_down(History own, History loop) {
  const auto hits_until = [&](int64_t time_ns) { return sum_of(until(loop, time_ns), &SiteWindow::hits); };
  const int64_t start = hits_until(own.front().end_ns),
                blur = std::ranges::max(loop, {}, &SiteWindow::hits).hits;
  return hits_until(own[(own.size() - 1) / 2].end_ns) - start + blur <
         kHalfOfSlowingGrowth.of(hits_until(own.back().end_ns) - start);
}

}  // namespace

OtherSites::OtherSites(const trace::Trace& trace) : trace_(trace) {
  SiteIndex::Sites recycling, growing;
  std::map<trace::Category, SiteIndex::Sites> looping;
  for (const Site& site : trace.sites) {
    const History history = history_of(trace, site);
    if (recycles(history)) recycling.push_back(&site);
    if (is_ever_larger_temporary(history)) growing.push_back(&site);
    if (is_looping(trace, site, history)) looping[trace.category(site.phase)].push_back(&site);
    if (site.allocations > 0 && site.layer == trace::Layer::kTensor && site.model_bytes == 0)
      largest_block_since_[site.first_allocation] = site.allocated_bytes / site.allocations;
    if (site.stage != trace::Stage::kForward) continue;
    first_model_allocation_ = std::min(first_model_allocation_, site.first_allocation);
    models_loop_ = models_loop_ || sum_of(history, &SiteWindow::iterations) >= kFewestIterations;
  }
  int64_t largest = 0;
  for (auto& [since, bytes] : std::views::reverse(largest_block_since_))
    bytes = largest = std::max(largest, bytes);
  recycling_ = SiteIndex(std::move(recycling));
  growing_temporaries_ = SiteIndex(std::move(growing));
  for (auto& [category, sites] : looping) looping_.emplace(category, std::move(sites));
}

int64_t OtherSites::largest_block_after(const Site& site) const {
  const auto next = largest_block_since_.upper_bound(site.last_allocation);
  return next == largest_block_since_.end() ? 0 : next->second;
}

// Of those in its kind of phase that iterated during its first half, at least half as often.
const Site* OtherSites::longest_lasting_beside(const Site& site) const {
  constexpr int kMostAsked = 64;
  const auto index = looping_.find(trace_.category(site.phase));
  if (index == looping_.end()) return nullptr;
  const auto pace = [&](const Site& one) {
    return static_cast<double>(sum_of(history_of(trace_, one), &SiteWindow::hits)) /
           static_cast<double>(one.last_allocation - one.first_allocation + 1);
  };
  const Site* longest = nullptr;
  int asked = 0;
  index->second.any_between(
      site.first_allocation, (site.first_allocation + site.last_allocation) / 2, [&](const Site& other) {
        if (&other != &site && (!longest || other.last_allocation > longest->last_allocation) &&
            2 * pace(other) >= pace(site))
          longest = &other;
        return ++asked == kMostAsked;
      });
  return longest;
}

std::optional<LoopHistory> OtherSites::infer_loop(const Site& site) const {
  const History history = history_of(trace_, site);
  const auto [basis, count] = count_iterations(trace_, site, history);
  if (basis == Iterations::kInOneOperation || count < kFewestRepeats) return std::nullopt;
  LoopHistory inferred = in_own_hits(site, history);
  trace::Loop& loop = inferred.loop;
  const auto hits = static_cast<double>(loop.iterations);
  inferred.iterations_per_hit = static_cast<double>(count) / hits;
  inferred.may_be_one_call = basis == Iterations::kInUnseenCalls;
  const trace::Progress& progress = trace_.process.progress;
  const trace::Category category = trace_.category(site.phase);
  if (category == trace::Category::kTrain)
    std::tie(loop.steps, loop.backwards) = std::pair(progress.steps, progress.backwards);
  if (site.stage == trace::Stage::kForward || category == trace::Category::kGenerate)
    loop.model_calls = count;
  const Site* other = longest_lasting_beside(site);
  if (!other) return inferred;
  const History others = history_of(trace_, *other);
  if (category == trace::Category::kEval && progress.passes)
    loop.model_calls = sum_of(others, &SiteWindow::iterations);
  inferred.slows_down = slows_down(history, others);
  // The loop went on without the site, for so many of its hits.
  const auto rest = static_cast<double>(std::max<int64_t>(0, other->last_allocation - site.last_allocation));
  loop.iterations += static_cast<int64_t>(
      rest * (hits - 1) / static_cast<double>(site.last_allocation - site.first_allocation + 1));
  loop.last_allocation = std::max(loop.last_allocation, other->last_allocation);
  loop.end_ns = std::max(loop.end_ns, others.back().end_ns);
  return inferred;
}

}  // namespace gpumemtrace::analyzer
