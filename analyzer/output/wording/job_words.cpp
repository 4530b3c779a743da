#include "analyzer/output/wording/job_words.h"

#include <fmt/ranges.h>

#include <array>
#include <ctime>
#include <set>

#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr size_t kMostNames = 8, kMostUnreadable = 3;

std::string cut_list(std::vector<std::string> items, std::string_view separator) {
  if (const size_t count = items.size(); count > kMostNames) {
    items.resize(kMostNames);
    items.push_back(fmt::format("and {} more", count - kMostNames));
  }
  return fmt::format("{}", fmt::join(items, separator));
}

std::string in_attempt(const Summary& summary, int attempt) {
  return summary.ranks.attempts > 1 ? fmt::format(" in attempt {}", attempt) : "";
}

// What follows its name.
std::string failure_text(const ProcessSummary& process) {
  if (process.fatal_failure()) return "ran out of GPU memory";
  const auto& status = process.trace->process.exit_status;
  const char* cause = process.trace->process.dropped_events ? "" : ", and not for want of GPU memory";
  if (status) return fmt::format("exited with status {}{}", *status, cause);
  return process.was_told_to_stop ? "was told to stop"
                                  : "was killed or crashed, unless only its recording stopped";
}

// The processes of which the same is to be said.
std::map<std::string, std::vector<size_t>> by_text(const Summary& summary,
                                                   const std::vector<size_t>& processes,
                                                   std::string (*text_of)(const ProcessSummary&)) {
  std::map<std::string, std::vector<size_t>> groups;
  for (const size_t index : processes) groups[text_of(summary.processes[index])].push_back(index);
  return groups;
}

}  // namespace

std::string ranks_text(std::vector<int64_t> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  std::vector<std::string> runs;
  auto start = ranks.begin();
  while (start != ranks.end() && runs.size() < kMostNames) {
    auto last =
        std::adjacent_find(start, ranks.end(), [](int64_t rank, int64_t next) { return next != rank + 1; });
    if (last == ranks.end()) --last;
    runs.push_back(last == start ? std::to_string(*start) : fmt::format("{}-{}", *start, *last));
    start = last + 1;
  }
  return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s", fmt::join(runs, ", "),
                     start == ranks.end() ? "" : fmt::format(" and {} more", ranks.end() - start));
}

std::string processes_text(const Summary& summary, const std::vector<size_t>& processes) {
  std::map<int, std::vector<int64_t>> by_attempt;
  std::vector<std::string> parts;
  for (const size_t index : processes) {
    const ProcessSummary& process = summary.processes[index];
    if (const auto& rank = process.trace->process.rank) {
      by_attempt[process.attempt].push_back(*rank);
    } else if (process.ending == Ending::kSnapshot) {
      parts.push_back(process.trace->path.filename());
    } else {
      parts.push_back(fmt::format("pid {}", process.trace->process.pid));
    }
  }
  for (const auto& [attempt, ranks] : by_attempt)
    parts.push_back(ranks_text(ranks) + in_attempt(summary, attempt));
  return cut_list(parts, by_attempt.empty() ? ", " : "; ");
}

std::string owners_text(const Summary& summary, const std::vector<Owner>& owners) {
  std::map<int, std::vector<size_t>> by_device;
  std::set<size_t> processes;
  for (const Owner& owner : owners) {
    by_device[owner.device].push_back(owner.process);
    processes.insert(owner.process);
  }
  if (by_device.size() > 1 && processes.size() == owners.size())
    return "a GPU each of " + processes_text(summary, {processes.begin(), processes.end()});
  const bool is_alone = summary.processes.size() == 1 && !summary.processes[0].trace->process.rank;
  std::vector<std::string> parts;
  parts.reserve(by_device.size());
  for (const auto& [device, users] : by_device)
    parts.push_back(device_text(std::nullopt, device) +
                    (is_alone ? "" : " of " + processes_text(summary, users)));
  return cut_list(parts, processes.size() == 1 ? ", " : "; ");
}

std::vector<std::string> gap_sentences(const Ranks& ranks) {
  std::vector<std::string> sentences;
  for (const Unreadable& file : ranks.unreadable) {
    if (sentences.size() < kMostUnreadable) sentences.push_back("left out " + file.message);
  }
  if (const int64_t rest = std::ssize(ranks.unreadable) - std::ssize(sentences))
    sentences.push_back(fmt::format("left out {} that cannot be read", count_text(rest, "more file")));
  if (ranks.missing.empty()) return sentences;
  sentences.push_back(fmt::format(
      "there is no readable trace of {}{}, out of {}{}", ranks_text(ranks.missing),
      ranks.attempts > 1 ? " in the last attempt" : "", ranks.world_size.value_or(0),
      ranks.missing.size() <= ranks.unreadable.size() ? ""
                                                      : ": a rank leaves none if it ends before it uses a "
                                                        "GPU, lacks LD_PRELOAD, or writes to another disk"));
  return sentences;
}

std::vector<std::string> cut_short_sentences(const Summary& summary) {
  const auto& [failed, stopped, without_history, job_failure] = summary.unfinished;
  std::vector<std::string> sentences;
  // With one process, the command's status says more than a trace without an end, and no less than any.
  if (!job_failure.empty() && (failed.empty() || summary.processes.size() == 1)) {
    sentences.push_back("the job " + job_failure);
  } else {
    for (const auto& [text, processes] : by_text(summary, failed, failure_text))
      sentences.push_back(fmt::format("{}{} {}", processes.size() > 1 ? "each of " : "",
                                      processes_text(summary, processes), text));
  }
  const auto cause_of = [](const ProcessSummary& process) { return why_recording_stopped(*process.trace); };
  for (const auto& [cause, processes] : by_text(summary, stopped, cause_of))
    sentences.push_back(
        fmt::format("recording of {} stopped early: {}", processes_text(summary, processes), cause));
  if (!without_history.empty())
    sentences.push_back(fmt::format("there is no history with stacks in {}, so no leak can show",
                                    processes_text(summary, without_history)));
  if (const int64_t dropped = summary.dropped_events())
    sentences.push_back(
        fmt::format("{} events were dropped, so a leak may be false, or a fault missing", dropped));
  return sentences;
}

std::vector<std::string> gap_sentences(const Summary& summary) {
  std::vector<std::string> sentences = gap_sentences(summary.ranks);
  std::ranges::move(cut_short_sentences(summary), std::back_inserter(sentences));
  return sentences;
}

std::string start_text(const Run& run) {
  const time_t seconds = run.started_ns / 1'000'000'000;
  tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 32> text{};
  return {text.data(), strftime(text.data(), text.size(), "%F %T", &local)};
}

std::string runs_text(const std::vector<Run>& runs) {
  if (runs.size() < 2) return "";
  return fmt::format("these traces are of {} runs, and only the newest is shown, which began at {}",
                     runs.size(), start_text(runs.back()));
}

std::string failed_attempt_text(const Summary& summary, const FailedAttempt& failed) {
  const auto names = [&](const std::vector<size_t>& processes) {
    std::vector<int64_t> ranks;
    ranks.reserve(processes.size());
    for (const size_t index : processes)
      ranks.push_back(summary.processes[index].trace->process.rank.value_or(0));
    return ranks_text(ranks);
  };
  const std::string when = in_attempt(summary, failed.attempt);
  if (!failed.first) {
    return fmt::format("{} failed or were killed{}, too close together to tell which was first{}",
                       names(failed.others), when,
                       failed.out_of_memory.empty()
                           ? ""
                           : "; later " + names(failed.out_of_memory) + " ran out of GPU memory");
  }
  const ProcessSummary& first = summary.processes[*failed.first];
  const bool is_alone = failed.others.empty() && failed.out_of_memory.empty();
  std::string text = fmt::format("{}{} {}{}: it {}", names({first.index}),
                                 summary.ranks.hosts > 1 ? " on " + first.trace->process.host : "",
                                 is_alone            ? "failed"
                                 : failed.is_certain ? "failed first"
                                                     : "probably failed first",
                                 when, failure_text(first));
  if (!failed.out_of_memory.empty())
    text +=
        fmt::format("; {} ran out {}", names(failed.out_of_memory), first.fatal_failure() ? "too" : "later");
  if (!failed.others.empty())
    text += fmt::format("; {} died after it, without running out", names(failed.others));
  return text;
}

}  // namespace gpumemtrace::analyzer
