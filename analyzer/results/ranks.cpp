#include "analyzer/results/ranks.h"

#include <set>

#include "analyzer/model/one_rank.h"
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {
namespace {

using Members = std::vector<const ProcessSummary*>;

// A process of a rank, and those that began before it or any of them had ended.
using Period = std::vector<ProcessSummary*>;

// The processes are in the order of their ranks and starts.
std::map<int64_t, std::vector<Period>> periods_by_rank(std::vector<ProcessSummary>& processes) {
  std::map<int64_t, std::vector<Period>> ranks;
  int64_t busy_until = 0;
  for (ProcessSummary& summary : processes) {
    const trace::Process& process = summary.trace->process;
    if (!process.rank) continue;
    std::vector<Period>& periods = ranks[*process.rank];
    if (periods.empty() || process.started_ns > busy_until) {
      periods.emplace_back();
      busy_until = 0;
    }
    periods.back().push_back(&summary);
    busy_until = std::max(busy_until, process.ended_ns());
  }
  return ranks;
}

// torchrun counts only the restarts that its own host caused, so a rank that begins anew counts too. But a
// step that succeeded on only some ranks, such as preparing data, was no attempt.
void number_attempts(std::vector<ProcessSummary>& processes) {
  const auto ranks = periods_by_rank(processes);
  size_t fewest = SIZE_MAX;
  for (const auto& [rank, periods] : ranks) fewest = std::min(fewest, periods.size());
  for (const auto& [rank, periods] : ranks) {
    int attempt = 1;
    size_t extra = periods.size() - fewest;
    for (const Period& period : periods) {
      for (ProcessSummary* summary : period) {
        attempt = std::max(attempt, static_cast<int>(1 + summary->trace->process.restarts.value_or(0)));
        summary->attempt = attempt;
      }
      const bool is_own_step = extra > 0 && period.front()->trace->process.exit_status == 0;
      if (is_own_step) {
        --extra;
      } else {
        ++attempt;
      }
    }
  }
}

// After a restart, a rank's trace from before it does not count.
void find_missing(const Job& job, const std::map<int, Members>& attempts, Ranks& ranks) {
  int64_t since_ns = 0;
  for (const auto& [attempt, members] : attempts) {
    int64_t restarted_ns = INT64_MAX;
    for (const ProcessSummary* member : members) {
      if (member->trace->process.restarts > 0)
        restarted_ns = std::min(restarted_ns, member->trace->process.started_ns);
    }
    if (restarted_ns != INT64_MAX) since_ns = restarted_ns;
  }
  std::set<int64_t> present;
  for (const trace::Trace& trace : job) {
    if (!trace.process.rank || trace.process.ended_ns() < since_ns) continue;
    present.insert(*trace.process.rank);
    ranks.world_size = std::max(ranks.world_size, trace.process.world_size);
  }
  if (std::ranges::any_of(job, is_only_rank)) return;
  for (int64_t rank = 0; job.is_meant_whole && rank < ranks.world_size.value_or(0); ++rank) {
    if (!present.contains(rank)) ranks.missing.push_back(rank);
  }
}

}  // namespace

bool Ranks::failed_first(size_t process) const {
  return std::ranges::any_of(failed_attempts,
                             [&](const FailedAttempt& failed) { return failed.first == process; });
}

Ranks compare_ranks(const Job& job, std::vector<ProcessSummary>& processes) {
  number_attempts(processes);
  std::map<int, Members> attempts;
  std::set<std::string_view> hosts;
  std::set<int64_t> numbers;
  for (const ProcessSummary& summary : processes) {
    const trace::Process& process = summary.trace->process;
    hosts.insert(process.host);
    if (!process.rank) continue;
    numbers.insert(*process.rank);
    attempts[summary.attempt].push_back(&summary);
  }
  Ranks ranks{.count = std::ssize(numbers), .hosts = std::ssize(hosts), .unreadable = job.unreadable};
  if (attempts.empty()) return ranks;
  ranks.attempts = attempts.rbegin()->first;
  find_missing(job, attempts, ranks);
  if (ranks.count < 2) return ranks;
  for (const auto& [attempt, members] : attempts) {
    if (auto failed = failed_attempt_of(attempt, members))
      ranks.failed_attempts.push_back(std::move(*failed));
  }
  ranks.peaks = spread_of(attempts.rbegin()->second);
  // A rank without a trace may have gone before any of these.
  if (!ranks.is_complete()) {
    for (FailedAttempt& failed : ranks.failed_attempts) failed.is_certain = false;
  }
  return ranks;
}

}  // namespace gpumemtrace::analyzer
