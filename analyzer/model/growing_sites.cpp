#include "analyzer/model/growing_sites.h"

#include <algorithm>
#include <cmath>

#include "analyzer/model/code.h"
#include "analyzer/model/iterations.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Site;
using trace::SiteWindow;
using trace::Trace;

History history_of(const Trace& trace, const Site& site) {
  return std::ranges::equal_range(trace.site_windows, site.id, {}, &SiteWindow::site);
}

// Whether a site allocates again after it has given memory back, as the temporaries of a working loop do.
bool recycles(History history) {
  return std::ranges::adjacent_find(history, [](const SiteWindow& window, const SiteWindow& next) {
           return next.least_bytes < window.last_bytes;
         }) != history.end();
}

bool loop_does_work(const Trace& trace, const Site& site) {
  return std::ranges::any_of(trace.sites, [&](const Site& other) {
    return overlap(site, other) && recycles(history_of(trace, other));
  });
}

// Inputs that come sorted by length make each step's tensors larger than the last's, the short-lived ones
// too. A result that is concatenated to grows alone.
bool inputs_grow(const Trace& trace, const Site& site) {
  return std::ranges::any_of(trace.sites, [&](const Site& other) {
    const History history = history_of(trace, other);
    if (std::ssize(history) < kFewestIterations || !overlap(site, other)) return false;
    // By thirds, because the allocator's rounding blurs single windows.
    const size_t third = history.size() / 3;
    const auto greatest = [](History part) {
      return std::ranges::max(part, {}, &SiteWindow::greatest_bytes).greatest_bytes;
    };
    const int64_t early = greatest(history.first(third)), middle = greatest(history.subspan(third, third));
    return std::ranges::all_of(history, [](const SiteWindow& window) { return window.least_bytes == 0; }) &&
           middle > early + early / 10 && greatest(history.last(third)) > middle + middle / 10;
  });
}

enum class Judgement { kInnocent, kUnclear, kLeak };

// The job's progress is measured in allocations, which do not depend on the machine's speed.
Judgement judge(const Trace& trace, const Site& site, const Trend& trend, Iterations::Basis basis,
                int64_t jobs_allocations) {
  const int64_t span = site.last_allocation - site.first_allocation + 1;
  // Built, and then used for far longer: weights, a data set, a library's buffers at its first call.
  const int64_t held_until = site.live_bytes >= trend.bytes / 2 ? jobs_allocations : site.last_free;
  if (held_until - site.last_allocation > 2 * span) return Judgement::kInnocent;
  if (trend.is_regrown && inputs_grow(trace, site)) return Judgement::kInnocent;

  const auto failed_here = [&](const trace::Failure& failure) { return failure.stack == site.stack; };
  const bool grew_to_the_end =
      jobs_allocations - site.last_allocation <= span / 4 || std::ranges::any_of(trace.failures, failed_here);
  if (basis == Iterations::kSeen) {
    return grew_to_the_end || trend.is_regrown || loop_does_work(trace, site) ? Judgement::kLeak
                                                                              : Judgement::kInnocent;
  }
  if (!grew_to_the_end || basis == Iterations::kInOneOperation) return Judgement::kInnocent;
  // What makes up most of a job is its loop, and no single statement.
  return basis == Iterations::kUninterrupted && span >= jobs_allocations / 2 ? Judgement::kLeak
                                                                             : Judgement::kUnclear;
}

}  // namespace

bool overlap(const Site& one, const Site& other) {
  return one.first_allocation <= other.last_allocation && other.first_allocation <= one.last_allocation;
}

std::vector<GrowingSite> find_growing_sites(const Trace& trace) {
  int64_t jobs_allocations = 0;
  for (const Site& site : trace.sites) jobs_allocations = std::max(jobs_allocations, site.last_allocation);
  std::vector<GrowingSite> found;
  for (const Site& site : trace.sites) {
    const auto trend = find_trend(history_of(trace, site));
    if (!trend || is_explained_by_tensors(trace, site)) continue;
    const Iterations all = count_iterations(trace, site);
    const double share = static_cast<double>(trend->allocations) / static_cast<double>(site.allocations);
    const int64_t iterations = std::llround(share * static_cast<double>(all.count));
    if (iterations < kFewestIterations) continue;
    const Judgement judgement = judge(trace, site, *trend, all.basis, jobs_allocations);
    if (judgement == Judgement::kInnocent) continue;
    found.push_back({&site, *trend, iterations, judgement == Judgement::kLeak});
  }
  return found;
}

}  // namespace gpumemtrace::analyzer
