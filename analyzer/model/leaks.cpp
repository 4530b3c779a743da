#include "analyzer/model/leaks.h"

#include <algorithm>
#include <cmath>

#include "analyzer/model/iterations.h"
#include "analyzer/model/trend.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Site;
using trace::SiteWindow;
using trace::Trace;

// Below this it is a list of losses or the like, which no job runs long enough to die of.
constexpr int64_t kLeastLeak = 1 << 20;

struct GrowingSite {
  const Site* site;
  Trend trend;
  int64_t iterations;  // while it grew
};

History history_of(const Trace& trace, const Site& site) {
  return std::ranges::equal_range(trace.site_windows, site.id, {}, &SiteWindow::site);
}

bool overlap(const Site& one, const Site& other) {
  return one.first_allocation <= other.last_allocation && other.first_allocation <= one.last_allocation;
}

// Whether a site allocates again after it has given memory back, as the temporaries of a working loop do.
bool recycles(History history) {
  return std::ranges::adjacent_find(history, [](const SiteWindow& window, const SiteWindow& next) {
           return next.least_bytes < window.last_bytes;
         }) != history.end();
}

// Filling a list of buffers looks like a leak, except that it does no work and that the job then moves on.
bool is_set_up(const Trace& trace, const Site& site, int64_t jobs_allocations) {
  if (jobs_allocations - site.last_allocation <= (site.last_allocation - site.first_allocation) / 4)
    return false;
  return std::ranges::none_of(trace.sites, [&](const Site& other) {
    return overlap(site, other) && recycles(history_of(trace, other));
  });
}

// Inputs that come sorted by length make each step's tensors larger than the last's, the short-lived ones
// too. A result that is concatenated to grows alone.
bool inputs_grow(const Trace& trace, const Site& site) {
  return std::ranges::any_of(trace.sites, [&](const Site& other) {
    const History history = history_of(trace, other);
    if (std::ssize(history) < kFewestIterations || !overlap(site, other)) return false;
    const int64_t middle = history[history.size() / 2].greatest_bytes;
    return std::ranges::all_of(history, [](const SiteWindow& window) { return window.least_bytes == 0; }) &&
           history.front().greatest_bytes < middle && middle < history.back().greatest_bytes &&
           std::ranges::is_sorted(history, {}, &SiteWindow::greatest_bytes);
  });
}

std::vector<GrowingSite> find_growing_sites(const Trace& trace) {
  int64_t jobs_allocations = 0;
  for (const Site& site : trace.sites) jobs_allocations = std::max(jobs_allocations, site.last_allocation);
  std::vector<GrowingSite> found;
  for (const Site& site : trace.sites) {
    const auto trend = find_trend(history_of(trace, site));
    if (!trend || is_explained_by_tensors(trace, site)) continue;
    const double share = static_cast<double>(trend->allocations) / static_cast<double>(site.allocations);
    const GrowingSite growing{&site, *trend,
                              std::llround(share * static_cast<double>(count_iterations(trace, site)))};
    if (growing.iterations < kFewestIterations) continue;
    if (trend->is_regrown ? inputs_grow(trace, site) : is_set_up(trace, site, jobs_allocations)) continue;
    found.push_back(growing);
  }
  return found;
}

Leak describe(const Trace& trace, const std::vector<GrowingSite>& group) {
  const GrowingSite& largest = group.front();
  Leak leak{.device = largest.site->device,
            .layer = largest.site->layer,
            .iterations = largest.iterations,
            .start_ns = INT64_MAX};
  double growth = 0;
  std::vector<Share> shares;
  for (const auto& [site, trend, iterations] : group) {
    shares.push_back({site, trend.bytes, trend.windows.back().last_blocks});
    growth += trend.bytes_per_allocation * static_cast<double>(trend.allocations);
    leak.bytes += trend.bytes;
    leak.start_ns = std::min(leak.start_ns, trend.windows.front().end_ns);
    leak.end_ns = std::max(leak.end_ns, trend.windows.back().end_ns);
  }
  leak.bytes_per_iteration = std::llround(growth / static_cast<double>(leak.iterations));
  leak.lines = lines_of(trace, shares);
  return leak;
}

}  // namespace

// One cause often keeps the blocks of many sites, as a loss keeps its whole graph.
std::vector<Leak> find_leaks(const Trace& trace) {
  std::vector<GrowingSite> sites = find_growing_sites(trace);
  std::ranges::stable_sort(sites, std::greater(),
                           [](const GrowingSite& growing) { return growing.trend.bytes; });
  std::vector<std::vector<GrowingSite>> groups;
  for (const GrowingSite& growing : sites) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<GrowingSite>& members) {
      const Site& leader = *members.front().site;
      return leader.device == growing.site->device && leader.layer == growing.site->layer &&
             overlap(leader, *growing.site);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(growing);
  }
  std::vector<Leak> leaks;
  for (const auto& group : groups) {
    if (Leak leak = describe(trace, group); leak.bytes >= kLeastLeak) leaks.push_back(std::move(leak));
  }
  return leaks;
}

}  // namespace gpumemtrace::analyzer
