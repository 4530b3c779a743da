#include "analyzer/results/ranks.h"

#include <set>

#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {
namespace {

using Members = std::vector<const ProcessSummary*>;

// Ranks of a healthy job differ a little, by their batches and by what rank 0 logs. The page's overview
// agrees.
constexpr int64_t kNotableFraction = 10, kNotableBytes = 4 << 20;
// A killed process lived for up to a heartbeat after its last commit, and a commit can be late.
constexpr int64_t kUnseenLifeNs = std::chrono::nanoseconds(trace::kHeartbeat).count() * 3 / 2;
// Between two hosts' clocks, and between an error and the exit that it causes.
constexpr int64_t kClockErrorNs = 100'000'000, kUnwindingNs = 5'000'000'000;

// A process of a rank, and those that began before it or any of them had ended.
using Stint = std::vector<ProcessSummary*>;

// The processes are in the order of their ranks and starts.
std::map<int64_t, std::vector<Stint>> stints_by_rank(std::vector<ProcessSummary>& processes) {
  std::map<int64_t, std::vector<Stint>> ranks;
  int64_t busy_until = 0;
  for (ProcessSummary& summary : processes) {
    const trace::Process& process = summary.trace->process;
    if (!process.rank) continue;
    std::vector<Stint>& stints = ranks[*process.rank];
    if (stints.empty() || process.started_ns > busy_until) {
      stints.emplace_back();
      busy_until = 0;
    }
    stints.back().push_back(&summary);
    busy_until = std::max(busy_until, process.ended_ns());
  }
  return ranks;
}

// torchrun counts only the restarts that its own host caused, so a rank that begins anew counts too. But a
// step that succeeded on only some ranks, such as preparing data, was no attempt.
void number_attempts(std::vector<ProcessSummary>& processes) {
  const auto ranks = stints_by_rank(processes);
  size_t fewest = SIZE_MAX;
  for (const auto& [rank, stints] : ranks) fewest = std::min(fewest, stints.size());
  for (const auto& [rank, stints] : ranks) {
    int attempt = 1;
    size_t extra = stints.size() - fewest;
    for (const Stint& stint : stints) {
      for (ProcessSummary* summary : stint) {
        attempt = std::max(attempt, static_cast<int>(1 + summary->trace->process.restarts.value_or(0)));
        summary->attempt = attempt;
      }
      const bool is_own_step = extra > 0 && stint.front()->trace->process.exit_status == 0;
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
  for (int64_t rank = 0; job.is_meant_whole && rank < ranks.world_size.value_or(0); ++rank) {
    if (!present.contains(rank)) ranks.missing.push_back(rank);
  }
}

// When a process went wrong, as far as its trace tells.
struct Mishap {
  const ProcessSummary* summary;
  int64_t earliest_ns, latest_ns;

  bool is_out_of_memory() const { return summary->fatal_failure(); }
  bool has_exited() const { return summary->trace->process.exited; }
  bool is_surely_before(const Mishap& other) const {
    const bool is_one_clock = summary->trace->process.host == other.summary->trace->process.host;
    return latest_ns + (is_one_clock ? 0 : kClockErrorNs) <= other.earliest_ns;
  }
};

// Times are from `origin_ns`, and kept far from overflowing.
std::optional<Mishap> mishap_of(const ProcessSummary& summary, int64_t origin_ns) {
  const trace::Process& process = summary.trace->process;
  const auto at = [&](int64_t ns) {
    return std::min(process.started_ns - origin_ns + std::clamp<int64_t>(ns, 0, process.duration_ns),
                    INT64_MAX / 2);
  };
  if (const FailureSummary* failure = summary.fatal_failure())
    return Mishap{&summary, at(failure->time_ns), at(failure->time_ns)};
  if (process.outgrew_limit) return std::nullopt;
  const int64_t end_ns = at(process.duration_ns);
  if (summary.ended() == "killed") return Mishap{&summary, end_ns, end_ns + kUnseenLifeNs};
  if (process.exit_status.value_or(0) != 0) return Mishap{&summary, end_ns - kUnwindingNs, end_ns};
  return std::nullopt;
}

// None of these ran out of memory, and they are in the order of their latest times. A launcher kills the
// rest once a rank has ended, and without one they exit with errors of their own. So one that was killed
// before any exit is first, or else the first to exit, unless a killed one may have set off those exits.
const Mishap* first_to_end(const std::vector<const Mishap*>& mishaps) {
  const auto exit = std::ranges::find_if(mishaps, &Mishap::has_exited);
  if (exit != mishaps.begin()) return exit == mishaps.begin() + 1 ? mishaps.front() : nullptr;
  const auto may_be_earlier = [&](const Mishap* other) {
    return !other->has_exited() && other->earliest_ns < (*exit)->latest_ns;
  };
  const bool is_only_exit = std::ranges::count_if(mishaps, &Mishap::has_exited) == 1;
  return is_only_exit || std::ranges::none_of(mishaps, may_be_earlier) ? *exit : nullptr;
}

// Running out of memory is a cause. So of those that nothing surely preceded, the earliest to run out is
// first.
const Mishap* first_of(const std::vector<Mishap>& mishaps) {
  const Mishap& soonest = *std::ranges::min_element(mishaps, {}, &Mishap::latest_ns);
  std::vector<const Mishap*> possible;
  for (const Mishap& mishap : mishaps) {
    if (&mishap == &soonest || !soonest.is_surely_before(mishap)) possible.push_back(&mishap);
  }
  std::ranges::stable_sort(possible, {}, &Mishap::latest_ns);
  const auto out_of_memory = std::ranges::find_if(possible, &Mishap::is_out_of_memory);
  return out_of_memory == possible.end() ? first_to_end(possible) : *out_of_memory;
}

std::optional<Collapse> collapse_of(int attempt, const Members& members) {
  int64_t origin_ns = INT64_MAX;
  for (const ProcessSummary* member : members)
    origin_ns = std::min(origin_ns, member->trace->process.started_ns);
  std::vector<Mishap> mishaps;
  const trace::Process* parent = nullptr;
  for (const ProcessSummary* member : members) {
    // A rank's helpers inherit its number, and it may end them as it likes.
    const trace::Process& process = member->trace->process;
    const bool is_helper = parent && parent->rank == process.rank && parent->ended_ns() >= process.ended_ns();
    if (!is_helper) parent = &process;
    const auto mishap = mishap_of(*member, origin_ns);
    if (mishap && (!is_helper || mishap->is_out_of_memory())) mishaps.push_back(*mishap);
  }
  if (mishaps.empty()) return std::nullopt;
  const Mishap* first = first_of(mishaps);
  // A rank that was no longer recorded may have gone before any of these.
  const bool are_all_seen = std::ranges::none_of(
      members, [](const ProcessSummary* member) { return member->trace->process.outgrew_limit; });
  Collapse collapse{attempt, first ? std::optional(first->summary->index) : std::nullopt,
                    first != nullptr && are_all_seen};
  for (const Mishap& mishap : mishaps) {
    if (&mishap == first) continue;
    (mishap.is_out_of_memory() ? collapse.out_of_memory : collapse.others).push_back(mishap.summary->index);
    if (first && !first->is_surely_before(mishap) &&
        (mishap.is_out_of_memory() || !first->is_out_of_memory()))
      collapse.is_certain = false;
  }
  return collapse;
}

// The peak of its fullest GPU.
const LayerSummary& fullest_layer(const ProcessSummary& process, trace::Layer layer) {
  static const LayerSummary kUnused{};
  const LayerSummary* fullest = &kUnused;
  for (const auto& [number, device] : process.devices) {
    const auto found = device.layers.find(layer);
    if (found != device.layers.end() && found->second.totals.peak_bytes > fullest->totals.peak_bytes)
      fullest = &found->second;
  }
  return *fullest;
}

// Of the lines that hold more in `larger`, the one that holds the most more.
Line greatest_excess(const LayerSummary& larger, const LayerSummary& smaller) {
  const auto key = [](const Line& line) {
    const trace::Frame* frame = line.main_frame();
    return frame ? std::pair(source_path(*frame), frame->line)
                 : std::pair(std::string(), std::optional<int64_t>());
  };
  std::map<std::pair<std::string, std::optional<int64_t>>, int64_t> excess;
  for (const Line& line : larger.at_peak) excess[key(line)] += line.bytes;
  for (const Line& line : smaller.at_peak) excess[key(line)] -= line.bytes;
  Line greatest;
  for (const Line& line : larger.at_peak) {
    if (excess[key(line)] <= greatest.bytes) continue;
    greatest = line;
    greatest.bytes = excess[key(line)];
  }
  return greatest;
}

std::optional<PeakSpread> spread_of(Members members) {
  PeakSpread spread;
  const auto layer_of = [&](const ProcessSummary* member) -> const LayerSummary& {
    return fullest_layer(*member, spread.layer);
  };
  const auto peak_of = [&](const ProcessSummary* member) { return layer_of(member).totals.peak_bytes; };
  if (std::ranges::none_of(members, peak_of)) spread.layer = trace::Layer::kDriver;
  // A rank's own children inherit its number, and the largest process stands for it.
  const auto rank_of = [](const ProcessSummary* member) { return member->trace->process.rank; };
  std::ranges::stable_sort(members, {},
                           [&](const auto* member) { return std::pair(rank_of(member), -peak_of(member)); });
  members.erase(std::ranges::unique(members, {}, rank_of).begin(), members.end());
  if (members.size() < 2) return std::nullopt;
  std::ranges::stable_sort(members, {}, peak_of);
  spread.least_bytes = peak_of(members.front());
  spread.median_bytes = peak_of(members[(members.size() - 1) / 2]);
  spread.greatest_bytes = peak_of(members.back());
  const ProcessSummary* median = *std::ranges::find(members, spread.median_bytes, peak_of);
  spread.median_process = median->index;
  for (const ProcessSummary* member : members) {
    const int64_t excess = peak_of(member) - spread.median_bytes;
    if (std::abs(excess) <= std::max(spread.median_bytes / kNotableFraction, kNotableBytes)) continue;
    const auto [larger, smaller] = excess > 0 ? std::pair(member, median) : std::pair(median, member);
    Line line = greatest_excess(layer_of(larger), layer_of(smaller));
    if (excess < 0) line.bytes = -line.bytes;
    spread.odd.push_back({member->index, peak_of(member), std::move(line)});
  }
  std::ranges::stable_sort(spread.odd, std::greater(), [&](const OddRank& odd) {
    return std::abs(odd.peak_bytes - spread.median_bytes);
  });
  return spread;
}

}  // namespace

bool Ranks::failed_first(size_t process) const {
  return std::ranges::any_of(collapses, [&](const Collapse& collapse) { return collapse.first == process; });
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
    if (auto collapse = collapse_of(attempt, members)) ranks.collapses.push_back(std::move(*collapse));
  }
  ranks.peaks = spread_of(attempts.rbegin()->second);
  // A rank without a trace may have gone before any of these.
  if (!ranks.is_complete()) {
    for (Collapse& collapse : ranks.collapses) collapse.is_certain = false;
  }
  return ranks;
}

}  // namespace gpumemtrace::analyzer
