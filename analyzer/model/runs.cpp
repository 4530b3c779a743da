#include "analyzer/model/runs.h"

#include <algorithm>
#include <span>
#include <sstream>

#include "analyzer/model/facts.h"

namespace gpumemtrace::analyzer {
namespace {

using Overlapping = std::span<const RunMember>;

// What a run has done so far, by rank. `python` is rank 0 of `torchrun`.
class RunSoFar {
 public:
  void add(Overlapping members) {
    for (const RunMember& member : members) {
      Rank& rank = ranks_[member.process.rank.value_or(0)];
      rank.restarts = std::max(rank.restarts, member.process.restarts.value_or(0));
      rank.scripts.insert(script_of(member.process));
      rank.is_under_run |= member.is_under_run;
      traces_due_ = std::max(traces_due_, member.traces_of_run);
    }
    traces_ += std::ssize(members);
  }

  // Whether these, which were launched once all of it had ended, begin the job again.
  bool is_ended_by(Overlapping members) const {
    if (traces_ < traces_due_ && members.front().traces_of_run == traces_due_) return false;
    std::map<int64_t, int64_t> first_restarts;
    bool repeats = false;
    for (const RunMember& member : members) {
      const auto rank = ranks_.find(member.process.rank.value_or(0));
      if (rank == ranks_.end()) continue;
      int64_t& restarts = first_restarts.try_emplace(rank->first, INT64_MAX).first->second;
      restarts = std::min(restarts, member.process.restarts.value_or(0));
      repeats |= member.is_under_run || rank->second.is_under_run ||
                 (!is_stray_worker(member) && rank->second.scripts.contains(script_of(member.process)));
    }
    // Slurm launches a job anew when it requeues it.
    return repeats && std::ranges::none_of(first_restarts, [&](const auto& entry) {
             return entry.second > ranks_.at(entry.first).restarts;
           });
  }

 private:
  struct Rank {
    int64_t restarts = 0;
    std::set<std::string> scripts;
    bool is_under_run = false;
  };

  // Its parent is not known, and may start any number of them in turn.
  static bool is_stray_worker(const RunMember& member) {
    return member.launch.empty() && !member.process.rank &&
           member.process.command.ends_with("--multiprocessing-fork");
  }

  std::map<int64_t, Rank> ranks_;
  int64_t traces_ = 0, traces_due_ = 0;
};

// The processes of one launch are then together, even if they took turns.
void date_by_launch(std::vector<RunMember>& members) {
  std::map<std::string, int64_t> launched_ns;
  for (const RunMember& member : members) {
    int64_t& earliest = launched_ns.try_emplace(member.launch, INT64_MAX).first->second;
    earliest = std::min(earliest, member.launched_ns);
  }
  for (RunMember& member : members) {
    if (!member.launch.empty()) member.launched_ns = launched_ns[member.launch];
  }
  std::ranges::sort(members, {}, [](const RunMember& member) {
    return std::tie(member.launched_ns, member.process.started_ns, member.path);
  });
}

// The first member, and those that were launched before it or any of them had ended.
Overlapping first_overlapping(Overlapping members) {
  size_t count = 1;
  int64_t end_ns = members.front().ended_ns;
  for (; count < members.size() && members[count].launched_ns <= end_ns; ++count)
    end_ns = std::max(end_ns, members[count].ended_ns);
  return members.first(count);
}

}  // namespace

std::string launch_of(const trace::Trace& trace) {
  const Facts facts(trace, trace::kNoFailure);
  return facts.text("run").value_or(facts.text("launcher").value_or(""));
}

RunMember::RunMember(const trace::Trace& trace, std::filesystem::path path, bool is_running)
    : path(std::move(path)), process(trace.process), launch(launch_of(trace)) {
  const Facts facts(trace, trace::kNoFailure);
  const int64_t delay_ns = std::max<int64_t>(0, facts.number("launch_delay_ns").value_or(0));
  launched_ns = process.started_ns - std::min(delay_ns, process.started_ns);
  ended_ns = is_running ? INT64_MAX : process.ended_ns();
  traces_of_run = launch.empty() ? facts.number("simulated_traces").value_or(0) : 0;
  is_under_run = traces_of_run > 0 || facts.text("run");
}

std::vector<Run> split_into_runs(std::vector<RunMember> members) {
  date_by_launch(members);
  std::vector<Run> runs;
  RunSoFar latest;
  for (Overlapping rest = members; !rest.empty();) {
    const Overlapping next = first_overlapping(rest);
    rest = rest.subspan(next.size());
    if (runs.empty() || latest.is_ended_by(next)) {
      runs.push_back({next.front().process.started_ns, next.front().process.command, {}});
      latest = {};
    }
    latest.add(next);
    for (const RunMember& member : next) runs.back().traces.push_back(member.path);
  }
  return runs;
}

std::string script_of(const trace::Process& process) {
  std::istringstream words(process.command);
  std::string word;
  words >> word;
  while (process.python && words >> word && word.starts_with('-') && word != "-c") {
    if (word == "-W" || word == "-X") words >> word;
  }
  if (word.ends_with(".py")) word.erase(word.rfind('.'));
  return word.substr(word.find_last_of(process.python ? "/." : "/") + 1);
}

}  // namespace gpumemtrace::analyzer
