#include "analyzer/model/leaks.h"

#include <algorithm>
#include <cmath>

#include "analyzer/model/growing_sites.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Trace;
using Group = std::vector<GrowingSite>;

constexpr int64_t kLeastLeak = 1 << 20;
// A few scalars a step are a list of losses or the like, which matters only in a very long run.
constexpr int64_t kScalarsPerIteration = 4096, kLeastLeakOfScalars = 64 << 20;

// One cause often keeps the blocks of many sites, as a loss keeps its whole graph. The largest leads.
std::vector<Group> grown_together(std::vector<GrowingSite> sites) {
  std::ranges::stable_sort(sites, std::greater(),
                           [](const GrowingSite& growing) { return growing.trend.bytes; });
  std::vector<Group> groups;
  for (const GrowingSite& growing : sites) {
    const auto group = std::ranges::find_if(groups, [&](const Group& members) {
      const trace::Site& leader = *members.front().site;
      return leader.device == growing.site->device && leader.layer == growing.site->layer &&
             members.front().is_certain == growing.is_certain && overlap(leader, *growing.site);
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(growing);
  }
  return groups;
}

void find_failure(const Trace& trace, const Group& group, Leak& leak) {
  for (const trace::Failure& failure : trace.failures) {
    int64_t held = 0;
    for (const trace::Holding& holding : trace.holdings) {
      if (holding.failure != failure.id) continue;
      const auto member = std::ranges::find(group, &trace.site(holding.site), &GrowingSite::site);
      if (member != group.end()) held += std::min(holding.bytes, member->trend.bytes);
    }
    if (leak.layer != trace::Layer::kTensor || held <= leak.bytes / 2) continue;
    leak.percent_at_failure = held * 100 / std::max(failure.allocated_bytes, held);
  }
}

Leak describe(const Trace& trace, const Group& group) {
  const GrowingSite& largest = group.front();
  Leak leak{.is_certain = largest.is_certain,
            .device = largest.site->device,
            .layer = largest.site->layer,
            .iterations = largest.iterations,
            .start_ns = INT64_MAX};
  double growth = 0;
  std::vector<Share> shares;
  for (const GrowingSite& growing : group) {
    const Trend& trend = growing.trend;
    shares.push_back({growing.site, trend.bytes, trend.windows.back().last_blocks});
    growth += trend.bytes_per_allocation * static_cast<double>(trend.allocations);
    leak.bytes += trend.bytes;
    leak.start_ns = std::min(leak.start_ns, trend.windows.front().end_ns);
    leak.end_ns = std::max(leak.end_ns, trend.windows.back().end_ns);
  }
  leak.bytes_per_iteration = std::llround(growth / static_cast<double>(leak.iterations));
  leak.lines = lines_of(trace, shares);
  find_failure(trace, group, leak);
  return leak;
}

bool is_worth_telling(const Trace& trace, const Leak& leak) {
  if (leak.bytes < (leak.bytes_per_iteration <= kScalarsPerIteration ? kLeastLeakOfScalars : kLeastLeak))
    return false;
  return leak.is_certain || std::ranges::any_of(trace.layers, [&](const trace::LayerTotals& totals) {
           return totals.device == leak.device && totals.layer == leak.layer &&
                  leak.bytes >= totals.peak_bytes / 4;
         });
}

}  // namespace

std::vector<Leak> find_leaks(const Trace& trace) {
  std::vector<Leak> all, leaks;
  for (const Group& group : grown_together(find_growing_sites(trace))) all.push_back(describe(trace, group));
  std::ranges::stable_sort(all, std::greater(), &Leak::importance);
  for (Leak& leak : all) {
    // A function that is called from several places leaks at each of them.
    const auto is_same_cause = [&](const Leak& told) {
      return told.device == leak.device && told.layer == leak.layer &&
             told.lines.front().main_frame() == leak.lines.front().main_frame();
    };
    if (is_worth_telling(trace, leak) && std::ranges::none_of(leaks, is_same_cause))
      leaks.push_back(std::move(leak));
  }
  return leaks;
}

}  // namespace gpumemtrace::analyzer
