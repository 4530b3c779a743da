// Memory that rises through a loop with nothing to stop it, or that was rising when the GPU was full. Growth
// of any other shape is told too, as no fault, where a user would have seen it.
#include <cmath>
#include <map>

#include "analyzer/model/room.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/verdicts/frameworks/vllm.h"
#include "analyzer/verdicts/growth_groups.h"
#include "analyzer/verdicts/leak_advice.h"
#include "analyzer/verdicts/rules.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Trace;

class Describer {
 public:
  Describer(const Trace& trace, const FailureSummary* fatal)
      : trace_(trace), phases_(summarise_phases(trace)), at_failure_(trace.sites.size() + 1) {
    for (const Share& share : fatal ? fatal->shares_in_the_way() : std::vector<Share>()) {
      at_failure_[share.site->id] = share.bytes;
      all_at_failure_ += share.bytes;
    }
  }

  Leak describe(const GrowthGroup& group);

 private:
  const std::optional<Room>& room_for(const Finding& finding) {
    const auto [known, is_new] = rooms_.try_emplace({finding.device, finding.layer});
    if (is_new) known->second = room_on(trace_, finding.device, finding.layer);
    return known->second;
  }
  causes::Leak cause_of(const Growth& leader, const Leak& leak, int64_t full_bytes);

  const Trace& trace_;
  std::vector<PhaseSummary> phases_;
  std::vector<int64_t> at_failure_;  // by site
  int64_t all_at_failure_ = 0;
  std::map<std::pair<int, trace::Layer>, std::optional<Room>> rooms_;
};

causes::Leak Describer::cause_of(const Growth& leader, const Leak& leak, int64_t full_bytes) {
  const Finding& finding = leak.finding;
  causes::Leak cause{.shape = leader.shape,
                     .is_fault = leak.is_certain,
                     .is_one_round = leader.trend.is_one_round,
                     .full_bytes = full_bytes};
  if (leak.is_certain) cause.innocent_phases = innocent_phases(trace_, phases_, leak.shares);
  if (leak.is_certain && leak.bytes_at_failure > kMost.of(finding.bytes)) {
    cause.percent_at_failure = leak.bytes_at_failure * 100 / std::max(all_at_failure_, leak.bytes_at_failure);
  } else if (leader.shape == GrowthShape::kUntilFull) {
    cause.caught_errors = trace_.process.failures;
  } else if (const auto& room = room_for(finding); room && room->free_bytes > 0 && !leader.failure) {
    cause.room = {room->limit_bytes,
                  room_for_more(trace_, *room, leak.shares) / std::max<int64_t>(1, finding.amount())};
  }
  return cause;
}

Leak Describer::describe(const GrowthGroup& group) {
  const Growth& leader = *group.members.front();
  const trace::Site& site = *leader.site;
  Leak leak{{.device = site.device, .layer = site.layer}, group.is_fault, group.is_suppressed};
  Finding& finding = leak.finding;
  int64_t full_bytes = 0;
  for (const Growth* growth : group.members) {
    leak.shares.push_back(
        {growth->site, growth->trend.bytes, history_of(trace_, *growth->site).back().last_blocks});
    leak.bytes_at_failure += std::min(at_failure_[growth->site->id], growth->trend.bytes);
    full_bytes += growth->full_bytes;
  }
  attribute_to(trace_, leak.shares, finding);
  finding.bytes = total_of(leak.shares);
  if (full_bytes) full_bytes = std::max(full_bytes, finding.bytes);
  finding.start_ns = leader.trend.start_ns;
  finding.loop = name_loop(trace_, leader.loop, site);
  finding.iterations = group.iterations;
  finding.bytes_per_iteration = std::llround(group.bytes_per_iteration);
  const auto ranges = std::ranges::equal_range(trace_.site_ranges, site.id, {}, &trace::SiteRange::site);
  finding.range = ranges.empty() ? 0 : ranges.front().phase;
  // A limit that the GPU has no room for is none.
  if (const auto& room = room_for(finding); leader.shape == GrowthShape::kBounded && room)
    leak.is_certain = full_bytes - finding.bytes > room->free_bytes;
  finding.cause = cause_of(leader, leak, full_bytes);
  if (const auto remedy = growth_remedy(trace_, leak.shares, leader, leak.is_certain, finding))
    finding.remedies = {{*remedy, finding.bytes}};
  return leak;
}

bool is_worth_telling(const Trace& trace, const GrowthGroup& group) {
  const Growth& leader = *group.members.front();
  int64_t bytes = 0;
  for (const Growth* growth : group.members) bytes += growth->trend.bytes;
  if (bytes < (group.bytes_per_iteration <= kScalarsPerIteration ? kLeastLeakOfScalars : kLeastLeak))
    return false;
  const trace::LayerTotals* totals = totals_of(trace, leader.site->device, leader.site->layer);
  const int64_t peak = totals ? totals->peak_bytes : 0;
  const bool has_few_rises = leader.trend.rises < kFewestIterations;
  switch (leader.shape) {
    case GrowthShape::kUntilFull:
      return true;
    case GrowthShape::kRising:
      return !has_few_rises || bytes >= kUnprovenGrowth.of(peak);
    case GrowthShape::kTooShort:
    case GrowthShape::kMaybeOneCall:
      return bytes >= kUnprovenGrowth.of(peak);
    case GrowthShape::kForBackward:
    case GrowthShape::kGathered:
      // Every model's call builds something up, layer by layer.
      if (!leader.failure &&
          (leader.loop.kind == trace::LoopKind::kInOperation ||
           (leader.loop.id && leader.loop.repeats < kMost.of(leader.trend.rises) && !group.is_fault)))
        return false;
      [[fallthrough]];
    default:
      return group.is_fault ||
             (!has_few_rises && bytes >= std::max(kLeastVisibleGrowth, kVisibleGrowth.of(peak))) ||
             (leader.shape == GrowthShape::kBounded && bytes >= kVisibleGrowth.of(peak));
  }
}

}  // namespace

std::vector<Leak> find_leaks(const Trace& trace, const FailureSummary* fatal, Suppressions* suppressions) {
  const std::vector<Growth> growth = find_growth(trace, fatal);
  if (growth.empty()) return {};
  Describer describer(trace, fatal);
  std::vector<Leak> leaks;
  for (const GrowthGroup& group : group_by_cause(trace, growth, suppressions)) {
    if (!is_worth_telling(trace, group)) continue;
    Leak leak = describer.describe(group);
    if (!leak.finding.lines.empty() && !is_by_vllms_design(trace, leak.finding))
      leaks.push_back(std::move(leak));
  }
  std::ranges::stable_sort(leaks, std::greater(), [](const Leak& leak) {
    return std::tuple(leak.is_certain, leak.bytes_at_failure, leak.finding.bytes);
  });
  return leaks;
}

// Finds that the request would have been met without the leaks.
std::optional<Finding> explain_by_leak(const Case& job, const FailureSummary& failure) {
  // It would have failed without them too.
  if (job.leaked_bytes_at_failure() < std::max<int64_t>(1, failure.lacking_bytes())) return std::nullopt;
  return job.leaks.front().finding;
}

std::optional<Finding> explain_by_dominant_leak(const Case& job, const FailureSummary& failure) {
  // A small leak may only have been the last straw, so other causes are tried first.
  if (job.leaked_bytes_at_failure() <
      std::max(kDominantLeak.of(total_of(failure.shares_in_the_way())), failure.idle_bytes()))
    return std::nullopt;
  return explain_by_leak(job, failure);
}

}  // namespace gpumemtrace::analyzer
