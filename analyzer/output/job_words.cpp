#include "analyzer/output/job_words.h"

#include <fmt/ranges.h>

#include <set>

#include "analyzer/output/words.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr size_t kMostListed = 8, kMostUnreadable = 3;

std::string cut_list(std::vector<std::string> items, std::string_view separator) {
  if (const size_t count = items.size(); count > kMostListed) {
    items.resize(kMostListed);
    items.push_back(fmt::format("and {} more", count - kMostListed));
  }
  return fmt::format("{}", fmt::join(items, separator));
}

std::string in_attempt(const Summary& summary, int attempt) {
  return summary.ranks.attempts > 1 ? fmt::format(" in attempt {}", attempt) : "";
}

std::string how_it_failed(const ProcessSummary& process) {
  if (process.fatal_failure()) return "it ran out of GPU memory";
  const auto& status = process.trace->process.exit_status;
  const char* cause = process.trace->process.dropped_events ? "" : ", and not for want of GPU memory";
  return status ? fmt::format("it exited with status {}{}", *status, cause)
                : "it was killed or crashed, unless only its recording stopped";
}

}  // namespace

std::string ranks_text(std::vector<int64_t> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  std::vector<std::string> runs;
  auto start = ranks.begin();
  while (start != ranks.end() && runs.size() < kMostListed) {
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

std::string collapse_text(const Summary& summary, const Collapse& collapse) {
  const auto names = [&](const std::vector<size_t>& processes) {
    std::vector<int64_t> ranks;
    ranks.reserve(processes.size());
    for (const size_t index : processes)
      ranks.push_back(summary.processes[index].trace->process.rank.value_or(0));
    return ranks_text(ranks);
  };
  const std::string when = in_attempt(summary, collapse.attempt);
  if (!collapse.first) {
    return fmt::format("{} failed or were killed{}, too close together to tell which was first{}",
                       names(collapse.others), when,
                       collapse.out_of_memory.empty()
                           ? ""
                           : "; later " + names(collapse.out_of_memory) + " ran out of GPU memory");
  }
  const ProcessSummary& first = summary.processes[*collapse.first];
  const bool is_alone = collapse.others.empty() && collapse.out_of_memory.empty();
  std::string text = fmt::format("{}{} {}{}: {}", names({first.index}),
                                 summary.ranks.hosts > 1 ? " on " + first.trace->process.host : "",
                                 is_alone              ? "failed"
                                 : collapse.is_certain ? "failed first"
                                                       : "probably failed first",
                                 when, how_it_failed(first));
  if (!collapse.out_of_memory.empty())
    text += fmt::format("; {} ran out {}", names(collapse.out_of_memory),
                        first.fatal_failure() ? "too" : "later");
  if (!collapse.others.empty())
    text += fmt::format("; {} died after it, without running out", names(collapse.others));
  return text;
}

}  // namespace gpumemtrace::analyzer
