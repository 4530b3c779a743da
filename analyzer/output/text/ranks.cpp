#include "analyzer/output/text/ranks.h"

#include <numeric>
#include <set>
#include <span>

#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/labels.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

constexpr size_t kMostFailedAttempts = 4, kMostOddRanks = 3, kMostSharedNotes = 6;

void print_spread(Terminal& out, const Summary& summary, const PeakSpread& spread) {
  const std::string_view what = compared_text(spread.layer);
  const std::string least = size_text(spread.least_bytes), greatest = size_text(spread.greatest_bytes);
  if (spread.odd.empty()) {
    return out.line("  no rank stands out: {} peaked at {}{}", what, least,
                    least == greatest ? " on each" : " to " + greatest);
  }
  std::vector<size_t> rest;
  for (const OddRank& odd : spread.odd) {
    if (&odd >= spread.odd.data() + std::min(spread.odd.size(), kMostOddRanks)) {
      rest.push_back(odd.process);
      continue;
    }
    out.line("  {} differs: {} peaked at {}, against {} on {}", processes_text(summary, {odd.process}), what,
             size_text(odd.peak_bytes), size_text(spread.median_bytes),
             summary.ranks.count == 2 ? "the other" : "the median rank");
    if (const trace::Frame* frame = odd.line.main_frame())
      out.line("    {} at {}", change_text(odd.line.bytes), frame_text(*frame));
  }
  if (!rest.empty())
    out.line("  also unlike the median: {}; the peaks range from {} to {}", processes_text(summary, rest),
             least, greatest);
}

}  // namespace

void print_shared_notes(Terminal& out, const Summary& summary, const std::vector<size_t>& shown) {
  std::map<std::string_view, std::vector<size_t>> by_text;
  for (const ProcessSummary& process : summary.processes) {
    if (std::ranges::count(shown, process.index)) continue;
    for (const std::string& note : process.notes) by_text[note].push_back(process.index);
    if (process.trace->running) by_text["still running"].push_back(process.index);
  }
  std::vector<std::pair<std::string_view, std::vector<size_t>>> notes(by_text.begin(), by_text.end());
  std::ranges::stable_sort(notes, std::greater(), [](const auto& note) { return note.second.size(); });
  for (const auto& [text, processes] : std::span(notes).first(std::min(notes.size(), kMostSharedNotes)))
    out.line("  note on {}: {}", processes_text(summary, processes), text);
  if (notes.size() > kMostSharedNotes)
    out.line("  and {}, which --json has",
             count_text(std::ssize(notes) - int64_t{kMostSharedNotes}, "more note"));
}

void print_gaps(Terminal& out, const Summary& summary) {
  if (const std::string runs = runs_text(summary.runs); !runs.empty()) {
    out.line(Terminal::Style::kHeading, "{}.", capitalised(runs));
    out.blank();
  }
  if (summary.ranks.is_complete()) return;
  out.line(Terminal::Style::kAlarm, "INCOMPLETE: part of the job could not be analysed");
  for (const std::string& sentence : gap_sentences(summary.ranks)) out.line("  {}", sentence);
  out.blank();
}

void print_failed_attempts(Terminal& out, const Summary& summary) {
  const std::span all(summary.ranks.failed_attempts);
  if (all.empty()) return;
  if (all.size() > kMostFailedAttempts)
    out.line("{} failed too.", count_text(std::ssize(all) - int64_t{kMostFailedAttempts}, "earlier attempt"));
  for (const FailedAttempt& failed : all.last(std::min(all.size(), kMostFailedAttempts)))
    out.line(Terminal::Style::kHeading, "{}.", capitalised(failed_attempt_text(summary, failed)));
  out.blank();
}

std::vector<size_t> processes_to_show(const Summary& summary, const std::vector<int64_t>& wanted) {
  // Processes without ranks may be different programs, so more of them are worth seeing.
  constexpr size_t kFewRanks = 2, kFewProcesses = 8;
  std::set<size_t> shown;
  for (const int64_t rank : wanted) {
    const auto has_rank = [&](const ProcessSummary& process) { return process.trace->process.rank == rank; };
    if (std::ranges::none_of(summary.processes, has_rank))
      throw std::runtime_error(fmt::format("there is no trace of rank {}", rank));
    for (const ProcessSummary& process : summary.processes) {
      if (has_rank(process)) shown.insert(process.index);
    }
  }
  if (!wanted.empty()) return {shown.begin(), shown.end()};
  const auto& peaks = summary.ranks.peaks;
  if (summary.processes.size() <= kFewRanks || !peaks) {
    std::vector<size_t> first(std::min(summary.processes.size(), kFewProcesses));
    std::iota(first.begin(), first.end(), 0);
    return first;
  }
  if (!summary.findings.empty()) shown.insert(summary.findings.front().process);
  if (!peaks->odd.empty()) shown.insert(peaks->odd.front().process);
  if (shown.empty()) shown.insert(peaks->median_process);
  return {shown.begin(), shown.end()};
}

void print_ranks(Terminal& out, const Summary& summary, const std::vector<size_t>& shown) {
  const Ranks& ranks = summary.ranks;
  const bool shows_all = shown.size() == summary.processes.size();
  if (ranks.count < 2 && shows_all) return;
  out.line(Terminal::Style::kHeading, "{} on {}{}",
           ranks.count < 2 ? count_text(std::ssize(summary.processes), "process")
                           : count_text(ranks.count, "rank"),
           count_text(ranks.hosts, "host"),
           ranks.attempts > 1 ? fmt::format(", in {} attempts", ranks.attempts) : "");
  if (ranks.peaks) print_spread(out, summary, *ranks.peaks);
  print_shared_notes(out, summary, shown);
  if (!shows_all) {
    out.line(Terminal::Style::kFaint, "  Shown below: {}. {}", processes_text(summary, shown),
             ranks.count < 2 ? "For another, name its file." : "For another: summary --rank N");
  }
  out.blank();
}

}  // namespace gpumemtrace::analyzer
