#include <algorithm>
#include <array>
#include <span>

#include "analyzer/output/text/findings.h"
#include "analyzer/output/text/ranks.h"
#include "analyzer/output/text/text.h"
#include "analyzer/output/wording/diff_words.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

using Style = Terminal::Style;
constexpr size_t kMostChanges = 6, kMostPeakOwners = 4, kMostValues = 10, kMostListedProcesses = 2;

void print_rest(Terminal& out, size_t all, size_t shown, std::string_view noun) {
  if (all > shown)
    out.line(Style::kFaint, "  and {}; --json has all", count_text(static_cast<int64_t>(all - shown), noun));
}

void print_change(Terminal& out, const Diff& diff, const FindingChange& change) {
  constexpr std::array kTitles{"NEW {}", "WORSE {}", "UNTESTED {}", "SAME {}", "SMALLER {}", "{} GONE"};
  const std::string title = fmt::format(fmt::runtime(kTitles[static_cast<size_t>(change.change)]),
                                        title_of(change.finding().verdict));
  out.blank();
  print_finding(out, change.is_regression() ? Style::kAlarm : Style::kHeading, title, diff.run_of(change),
                change.finding(), Detail::kWhole, amounts_text(change),
                change.change == Change::kGone || change.change == Change::kUntested);
}

std::string judgement_of(const PeakChange& peak, Tolerance tolerance) {
  const std::string cut = peak.is_cut() ? fmt::format("; {} at equal length", change_text(peak.rise())) : "";
  return cut + (peak.is_regression ? "; past the tolerance of " + tolerance_text(tolerance) : "");
}

// Of many GPUs, those that changed the most.
void print_peaks(Terminal& out, const Diff& diff) {
  std::map<std::pair<std::optional<int64_t>, int>, std::vector<const PeakChange*>> by_owner;
  for (const PeakChange& peak : diff.peaks) by_owner[{peak.slot.rank, peak.slot.device}].push_back(&peak);
  std::multimap<std::pair<bool, int64_t>, std::span<const PeakChange* const>, std::greater<>> ranked;
  const auto weight_of = [](const PeakChange* peak) {
    return std::pair(peak->is_regression, std::abs(peak->rise()));
  };
  for (const auto& [owner, peaks] : by_owner)
    ranked.emplace(weight_of(std::ranges::max(peaks, {}, weight_of)), peaks);

  const auto size = [](std::optional<int64_t> bytes) { return bytes ? size_text(*bytes) : "not used"; };
  out.blank();
  out.line(Style::kHeading, "{:<10} {:>10} {:>10} {:>11}", "Peaks", "old", "new", "change");
  size_t shown = 0;
  for (const auto& [weight, peaks] : ranked) {
    if (shown++ == kMostPeakOwners) break;
    for (const PeakChange* peak : peaks) {
      const auto &before = peak->old_bytes, &after = peak->new_bytes;
      out.line(peak->is_regression ? Style::kAlarm : Style::kPlain, "  {:<8} {:>10} {:>10} {:>11}  on {}{}",
               name_of(peak->slot.layer), size(before), size(after),
               before && after ? change_text(*after - *before) : "",
               device_text(peak->slot.rank, peak->slot.device), judgement_of(*peak, diff.tolerance));
    }
  }
  print_rest(out, ranked.size(), kMostPeakOwners, "more device");
}

// A line is told once, for the GPU on which it changed the most.
void print_line_changes(Terminal& out, const Diff& diff) {
  if (diff.lines.empty()) return;
  std::map<std::pair<trace::Layer, std::string>, int> gpus;
  std::vector<const LineChange*> changes;
  for (const LineChange& change : diff.lines) {
    if (gpus[{change.slot.layer, change.identity}]++ == 0) changes.push_back(&change);
  }
  out.blank();
  out.line(Style::kHeading, "Lines that hold more or less at the peak{}",
           std::ranges::any_of(diff.peaks, &PeakChange::is_cut)
               ? ", in the whole runs and not at equal length"
               : "");
  for (const LineChange* change : std::span(changes).first(std::min(changes.size(), kMostChanges))) {
    const Line& line = change->line();
    const int others = gpus[{change->slot.layer, change->identity}] - 1;
    const std::string lead = fmt::format("  {:>10}  ", change_text(change->new_bytes - change->old_bytes));
    print_line(
        out, lead, {line.location, line.location ? std::vector<FrameBytes>() : line.inside},
        fmt::format("  ({} -> {}, {} on {}{})", size_text(change->old_bytes), size_text(change->new_bytes),
                    name_of(change->slot.layer), device_text(change->slot.rank, change->slot.device),
                    others ? fmt::format("; changed on {} more", others) : ""));
    const trace::Frame *now = line.main_frame(),
                       *then = change->before ? change->before->main_frame() : nullptr;
    if (now && then && then->source && then->source != now->source)
      out.line(Style::kFaint, "{:>{}} {}", "was", lead.size() + 1, *then->source);
  }
  print_rest(out, changes.size(), kMostChanges, "more line");
}

void print_values(Terminal& out, std::string_view title, const std::vector<ValueChange>& changes,
                  const char* absent) {
  if (changes.empty()) return;
  const auto shown = std::span(changes).first(std::min(changes.size(), kMostValues));
  const size_t width =
      std::ranges::max(shown, {}, [](const ValueChange& one) { return one.name.size(); }).name.size();
  out.blank();
  out.line(Style::kHeading, "{}", title);
  for (const auto& [name, before, after, on_stacks] : shown) {
    out.line("  {:<{}}  {} -> {}{}", name, width, before.value_or(absent), after.value_or(absent),
             on_stacks ? "  (its code allocates)" : "");
  }
  print_rest(out, changes.size(), kMostValues, "more change");
}

// Notes limit trust in the rest, so those of the processes that are left out are told too.
void print_run(Terminal& out, std::string_view lead, const Summary& run) {
  if (run.processes.size() <= kMostListedProcesses) {
    for (const ProcessSummary& process : run.processes) print_process(out, lead, process);
  } else {
    print_process(out, lead, run.processes.front());
    out.line(Style::kFaint, "  and {} more", run.processes.size() - 1);
    print_shared_notes(out, run, {0});
  }
  if (!run.ranks.failed_attempts.empty())
    out.line("  {}", failed_attempt_text(run, run.ranks.failed_attempts.back()));
}

}  // namespace

void print_diff(Terminal& out, const Diff& diff) {
  const Style style = !diff.is_whole() ? Style::kAlarm : diff.has_untested() ? Style::kHeading : Style::kGood;
  diff.is_regression() ? out.line(Style::kAlarm, "REGRESSION") : out.line(style, "{}.", headline_of(diff));
  for (const std::string& reason : regression_reasons(diff)) out.line("  {}", reason);
  for (const auto& [name, run] : {std::pair("old", &diff.old_run), {"new", &diff.new_run}}) {
    for (const std::string& sentence : cut_short_sentences(*run)) out.line("  {} run: {}", name, sentence);
  }
  if (diff.uneven_loop()) out.line("  note: {}", lengths_text(diff));
  for (const FindingChange& change : diff.findings) print_change(out, diff, change);
  print_values(out, "Settings that changed", diff.settings, "not set");
  print_values(out, "Packages that changed", diff.packages, "not installed");
  print_peaks(out, diff);
  print_line_changes(out, diff);
  out.blank();
  print_run(out, "old: ", diff.old_run);
  print_run(out, "new: ", diff.new_run);
}

}  // namespace gpumemtrace::analyzer
