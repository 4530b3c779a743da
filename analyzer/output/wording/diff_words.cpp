#include "analyzer/output/wording/diff_words.h"

#include <fmt/format.h>

#include <array>

#include "analyzer/output/sections/loop_words.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

std::string gpus_text(const Slot& first, size_t others) {
  return device_text(first.rank, first.device) + (others ? fmt::format(" and {} more", others) : "");
}

std::string amount_text(const Finding& finding) {
  const std::string amount = finding.bytes_per_iteration
                                 ? fmt::format("+{} per iteration", size_text(finding.amount()))
                                 : size_text(finding.bytes);
  return finding.alike.empty() ? amount : fmt::format("{} on {} GPUs", amount, finding.alike.size() + 1);
}

// One for each layer, however many ranks there are.
void add_peak_reasons(const Diff& diff, std::vector<std::string>& reasons) {
  std::map<trace::Layer, std::vector<const PeakChange*>> risen;
  for (const PeakChange& peak : diff.peaks) {
    if (peak.is_regression) risen[peak.slot.layer].push_back(&peak);
  }
  for (const auto& [layer, peaks] : risen) {
    const PeakChange& worst = *std::ranges::max(peaks, {}, &PeakChange::rise);
    const bool differ = std::ranges::min(peaks, {}, &PeakChange::rise)->rise() != worst.rise();
    reasons.push_back(fmt::format("the {} peak on {} rose by {}{}{}", name_of(layer),
                                  gpus_text(worst.slot, peaks.size() - 1), differ ? "up to " : "",
                                  size_text(worst.rise()), worst.is_cut() ? " at equal length" : ""));
  }
}

}  // namespace

std::string_view name_of(Change change) {
  constexpr std::array kNames{"new", "worse", "untested", "same", "better", "gone"};
  return kNames[static_cast<size_t>(change)];
}

std::string tolerance_text(Tolerance tolerance) {
  return tolerance.bytes ? size_text(tolerance.bytes) : fmt::format("{:g}%", 100 * tolerance.fraction);
}

std::string_view headline_of(const Diff& diff) {
  if (diff.is_regression()) return "Regression: the new run is worse";
  if (diff.old_run.is_cut_short() || diff.new_run.is_cut_short())
    return "Not known: the part that could be compared is no worse, but that is not the whole job";
  if (!diff.is_whole()) return "No regression in the traces that could be read";
  return diff.has_untested() ? "No regression in the part that both runs went through" : "No regression";
}

std::vector<std::string> regression_reasons(const Diff& diff) {
  std::vector<std::string> reasons;
  if (const size_t count = diff.new_failures.size()) {
    reasons.push_back(fmt::format("{} now run{} out of memory", gpus_text(diff.new_failures[0], count - 1),
                                  count > 1 ? "" : "s"));
  }
  for (const FindingChange& change : diff.findings) {
    if (!change.is_regression()) continue;
    const Finding& finding = change.finding();
    const Slot slot{diff.new_run.process_of(finding).rank, finding.device, finding.layer};
    reasons.push_back(fmt::format("a {} {} on {}", name_of(change.change), noun_of(finding.verdict),
                                  gpus_text(slot, finding.alike.size())));
  }
  add_peak_reasons(diff, reasons);
  return reasons;
}

std::string lengths_text(const Diff& diff) {
  const CommonLoop* loop = diff.uneven_loop();
  if (!loop) return "";
  const int64_t before = loop->before.iterations, after = loop->after.iterations;
  std::string lengths = fmt::format("in {}, the new run made {} and the old one {}",
                                    counted_loop_text(loop->after), count_text(after, "iteration"), before);
  if (std::ranges::none_of(diff.peaks, &PeakChange::is_cut)) return lengths;
  return fmt::format("{}, so peaks are compared at an equal length of {}", lengths, std::min(before, after));
}

std::string amounts_text(const FindingChange& change) {
  if (change.before && change.after)
    return fmt::format("old {}, new {}", amount_text(*change.before), amount_text(*change.after));
  const Finding* finding = change.after ? change.after : change.before;
  if (!finding) return "";
  if (change.change == Change::kUntested) {
    return finding->verdict == Verdict::kLeak
               ? "the new run was not seen to go far enough through this loop, so the leak may still be there"
               : "the new run may not have come this far, so the fault may still be there";
  }
  if (change.change != Change::kSame) return "";
  return fmt::format("these lines {} as much in the {} run, though that gave no verdict on them",
                     finding->verdict == Verdict::kLeak ? "grew" : "kept", change.after ? "old" : "new");
}

}  // namespace gpumemtrace::analyzer
