#include "analyzer/model/ending.h"
#include "analyzer/model/host.h"
#include "analyzer/verdicts/rules.h"

namespace gpumemtrace::analyzer {

using trace::HostMemory;
using trace::HostMoment;

static bool is_near_limit(const HostMemory& previous, const HostMemory& last) {
  return last.room_bytes() <= std::max(std::min(kNearlyFullHost.of(last.limit_bytes()), kAmpleHostRoom),
                                       kHostRoomAtThatRate.of(previous.room_bytes() - last.room_bytes()));
}

static void find_what_grew(const trace::Trace& trace, const HostMemory& first, causes::HostExhausted& cause,
                           Finding& finding) {
  const HostMemory& last = cause.memory;
  std::vector<Share> pinned;
  for (const trace::Site& site : trace.sites) {
    if (site.layer == trace::Layer::kPinned) pinned.push_back({&site, site.live_bytes, site.live_blocks()});
  }
  const int64_t taken = last.is_bound_by_cgroup() ? first.cgroup_room_bytes() - last.cgroup_room_bytes()
                                                  : first.available_bytes - last.available_bytes;
  const int64_t locked = total_of(pinned), own = std::max(locked, last.resident_bytes - first.resident_bytes);
  // Pinned memory counts as shared, too.
  const int64_t shared = std::clamp<int64_t>(last.shared_bytes - first.shared_bytes - locked, 0,
                                             std::max<int64_t>(0, taken - own));
  const auto if_notable = [&](int64_t bytes, RemedyId remedy) -> std::optional<int64_t> {
    if (bytes < kNotableHostGrowth.of(last.limit_bytes())) return std::nullopt;
    finding.remedies.push_back({remedy, bytes});
    return bytes;
  };
  cause.pinned_bytes = if_notable(locked, RemedyId::kFewerPinnedTensors);
  cause.resident_bytes = if_notable(own - locked, RemedyId::kProfileHeap);
  cause.shared_bytes = if_notable(shared, RemedyId::kPrefetchLess);
  cause.other_bytes = if_notable(taken - own - shared, RemedyId::kFewerWorkers);
  finding.remedies.push_back(
      {last.is_bound_by_cgroup() ? RemedyId::kRaiseCgroupLimit : RemedyId::kLargerHost});
  // Only pinned memory has lines.
  if (locked < std::max<int64_t>(1, kMost.of(taken))) return;
  finding.layer = trace::Layer::kPinned;
  attribute_to(trace, pinned, finding);
}

// Finds a process that stopped while the host or its cgroup was nearly full.
std::vector<Finding> find_host_exhausted(const Case& job) {
  const trace::Trace& trace = job.trace;
  // It has not stopped, or the GPU stopped it.
  if (trace.running || job.fatal) return {};
  const HostMemory *first = host_at(trace, HostMoment::kFirst),
                   *previous = host_at(trace, HostMoment::kPrevious),
                   *latest = host_at(trace, HostMoment::kLatest),
                   *tightest = host_at(trace, HostMoment::kTightest);
  // The host's memory could not be read.
  if (!first || !previous || !latest || !tightest) return {};
  const bool was_killed =
      ending_of(trace) == Ending::kKilled && !was_told_to_stop(trace) && is_near_limit(*previous, *latest);
  // The kernel may choose a worker, whose parent then fails in order.
  const bool lost_another = latest->oom_kills > first->oom_kills && trace.process.exit_status != 0 &&
                            is_near_limit(*first, *tightest);
  // It ended for some other reason.
  if (!was_killed && !lost_another) return {};

  const HostMemory& last = was_killed ? *latest : *tightest;
  causes::HostExhausted cause{last, was_killed};
  Finding finding{.verdict = Verdict::kHostExhausted,
                  .device = trace::kHost,
                  .layer = trace::Layer::kResident,
                  .bytes = std::max<int64_t>(0, last.limit_bytes() - last.room_bytes()),
                  .explains_failure = true};
  find_what_grew(trace, *first, cause, finding);
  finding.cause = cause;
  finding.start_ns = finding.end_ns = last.time_ns;
  return {finding};
}

}  // namespace gpumemtrace::analyzer
