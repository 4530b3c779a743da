#include "analyzer/results/failed_attempt.h"

#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {
namespace {

// Between two hosts' clocks, and between an error and the exit that it causes.
constexpr int64_t kClockErrorNs = 100'000'000, kUnwindingNs = 5'000'000'000;

// When a process went wrong, as far as its trace tells.
struct Incident {
  const ProcessSummary* summary;
  int64_t earliest_ns, latest_ns;

  bool is_out_of_memory() const { return summary->fatal_failure(); }
  bool has_exited() const { return summary->trace->process.exited; }
  bool is_surely_before(const Incident& other) const {
    const bool is_one_clock = summary->trace->process.host == other.summary->trace->process.host;
    return latest_ns + (is_one_clock ? 0 : kClockErrorNs) <= other.earliest_ns;
  }
};

// Times are from `origin_ns`, and kept far from overflowing.
std::optional<Incident> incident_of(const ProcessSummary& summary, int64_t origin_ns) {
  const trace::Process& process = summary.trace->process;
  const auto at = [&](int64_t ns) {
    return std::min(process.started_ns - origin_ns + std::clamp<int64_t>(ns, 0, process.duration_ns),
                    INT64_MAX / 2);
  };
  if (const FailureSummary* failure = summary.fatal_failure())
    return Incident{&summary, at(failure->time_ns), at(failure->time_ns)};
  if (summary.ending == Ending::kStopped) return std::nullopt;
  const int64_t end_ns = at(process.duration_ns);
  if (summary.ending == Ending::kKilled) return Incident{&summary, end_ns, end_ns + kUnseenLifeNs};
  if (process.exit_status.value_or(0) != 0) return Incident{&summary, end_ns - kUnwindingNs, end_ns};
  return std::nullopt;
}

// None of these ran out of memory, and they are in the order of their latest times. A launcher kills the
// rest once a rank has ended, and without one they exit with errors of their own. So one that was killed
// before any exit is first, or else the first to exit, unless a killed one may have set off those exits.
const Incident* first_to_end(const std::vector<const Incident*>& incidents) {
  const auto exit = std::ranges::find_if(incidents, &Incident::has_exited);
  if (exit != incidents.begin()) return exit == incidents.begin() + 1 ? incidents.front() : nullptr;
  const auto may_be_earlier = [&](const Incident* other) {
    return !other->has_exited() && other->earliest_ns < (*exit)->latest_ns;
  };
  const bool is_only_exit = std::ranges::count_if(incidents, &Incident::has_exited) == 1;
  return is_only_exit || std::ranges::none_of(incidents, may_be_earlier) ? *exit : nullptr;
}

// Running out of memory is a cause. So of those that nothing surely preceded, the earliest to run out is
// first.
const Incident* first_of(const std::vector<Incident>& incidents) {
  const Incident& soonest = *std::ranges::min_element(incidents, {}, &Incident::latest_ns);
  std::vector<const Incident*> possible;
  for (const Incident& incident : incidents) {
    if (&incident == &soonest || !soonest.is_surely_before(incident)) possible.push_back(&incident);
  }
  std::ranges::stable_sort(possible, {}, &Incident::latest_ns);
  const auto out_of_memory = std::ranges::find_if(possible, &Incident::is_out_of_memory);
  return out_of_memory == possible.end() ? first_to_end(possible) : *out_of_memory;
}

// A rank's helpers inherit its number, and it may end them as it likes.
bool is_helper_of(const trace::Process& parent, const trace::Process& process) {
  return parent.rank == process.rank &&
         parent.ended_ns() + (parent.is_open_ended() ? kUnseenLifeNs : 0) >= process.ended_ns();
}

}  // namespace

std::optional<FailedAttempt> failed_attempt_of(int attempt,
                                               const std::vector<const ProcessSummary*>& members) {
  int64_t origin_ns = INT64_MAX;
  for (const ProcessSummary* member : members)
    origin_ns = std::min(origin_ns, member->trace->process.started_ns);
  std::vector<Incident> incidents;
  const trace::Process* parent = nullptr;
  for (const ProcessSummary* member : members) {
    const trace::Process& process = member->trace->process;
    const bool is_helper = parent && is_helper_of(*parent, process);
    if (!is_helper) parent = &process;
    const auto incident = incident_of(*member, origin_ns);
    if (incident && (!is_helper || incident->is_out_of_memory())) incidents.push_back(*incident);
  }
  const auto has_obeyed = [](const Incident& incident) {
    return incident.summary->was_told_to_stop && !incident.is_out_of_memory();
  };
  if (std::ranges::all_of(incidents, has_obeyed)) return std::nullopt;
  const Incident* first = first_of(incidents);
  // A rank that was no longer recorded may have gone before any of these.
  const bool are_all_seen = std::ranges::none_of(
      members, [](const ProcessSummary* member) { return member->ending == Ending::kStopped; });
  FailedAttempt failed{attempt, first ? std::optional(first->summary->index) : std::nullopt,
                       first != nullptr && are_all_seen};
  for (const Incident& incident : incidents) {
    if (&incident == first) continue;
    (incident.is_out_of_memory() ? failed.out_of_memory : failed.others).push_back(incident.summary->index);
    if (first && !first->is_surely_before(incident) &&
        (incident.is_out_of_memory() || !first->is_out_of_memory()))
      failed.is_certain = false;
  }
  return failed;
}

}  // namespace gpumemtrace::analyzer
