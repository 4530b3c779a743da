#include "analyzer/diff/diff.h"

#include "analyzer/diff/finding_changes.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;

void compare_lines(const Slot& slot, const SlotPair& pair, Diff& diff) {
  std::map<std::string, LineChange> changes;
  const auto add = [&](const LayerSummary* layer, const Line* LineChange::* shown,
                       int64_t LineChange::* bytes) {
    if (!layer) return;
    for (const Line& line : layer->at_peak) {
      const std::string identity = diff.matching->identity_of(line.main_frame());
      LineChange& change = changes.try_emplace(identity, LineChange{slot, identity}).first->second;
      if (!(change.*shown)) change.*shown = diff.matching->shown_for(&line);
      change.*bytes += line.bytes;
    }
  };
  add(pair.before.layer, &LineChange::before, &LineChange::old_bytes);
  add(pair.after.layer, &LineChange::after, &LineChange::new_bytes);
  for (const auto& [identity, change] : changes) {
    if (change.old_bytes != change.new_bytes) diff.lines.push_back(change);
  }
}

// The old run is cut short only by what a leak added that the new run still has. Anything else in its further
// iterations may follow a schedule that the new run went through faster.
Identities lasting_leaks_in(const Diff& diff) {
  Identities lines;
  for (const FindingChange& change : diff.findings) {
    if (change.before && change.after && change.before->verdict == Verdict::kLeak)
      lines.merge(diff.matching->identities_of(*change.before));
  }
  return lines;
}

void compare_peaks(const RunPair& runs, Diff& diff) {
  const Identities leaking = lasting_leaks_in(diff);
  for (const auto& [slot, pair] : runs.slots()) {
    const auto& [before, after] = pair;
    const auto peak_of = [](const SlotSide& side) {
      return side.layer ? std::optional(side.layer->totals.peak_bytes) : std::nullopt;
    };
    PeakChange peak{slot, before.layer ? before.slot : slot, peak_of(before), peak_of(after)};
    if (peak.old_bytes.value_or(0) == 0 && peak.new_bytes.value_or(0) == 0) continue;
    // The reserved layer lies between two that are judged. A snapshot has only part of the driver's.
    const auto is_snapshot = [](const SlotSide& side) { return side.process->ending == Ending::kSnapshot; };
    if (pair.is_in_both() && (slot.layer == Layer::kTensor || slot.layer == Layer::kPinned ||
                              (slot.layer == Layer::kDriver && is_snapshot(before) == is_snapshot(after)))) {
      const int64_t from = before.shared->peak(before.layer->totals, leaking),
                    to = after.shared->peak(after.layer->totals);
      peak.old_compared_bytes = from;
      peak.new_compared_bytes = to;
      const bool is_staging =
          slot.layer == trace::Layer::kPinned && diff.tolerance.fraction > 0 && to - from < kLeastPinnedRise;
      peak.is_regression = !is_staging && diff.tolerance.is_exceeded(from, to);
    }
    diff.peaks.push_back(peak);
    compare_lines(slot, pair, diff);
  }
  std::ranges::stable_sort(diff.lines, std::greater(),
                           [](const LineChange& line) { return std::abs(line.new_bytes - line.old_bytes); });
}

std::set<Slot> failing_slots(const RunPair& runs, const Summary& run) {
  std::set<Slot> slots;
  for (const ProcessSummary& process : run.processes) {
    for (const FailureSummary& failure : process.failures) {
      if (!failure.survived) slots.insert(runs.slot_of(run, {process.index, failure.device}, Layer::kTensor));
    }
  }
  return slots;
}

}  // namespace

bool Diff::is_regression() const {
  return !new_failures.empty() || std::ranges::any_of(peaks, &PeakChange::is_regression) ||
         std::ranges::any_of(findings, &FindingChange::is_regression);
}

const CommonLoop* Diff::uneven_loop() const {
  const auto longest = std::ranges::max_element(loops, {}, [](const CommonLoop& loop) {
    return std::pair(loop.is_longer_in_one(), std::max(loop.before.iterations, loop.after.iterations));
  });
  return longest != loops.end() && longest->is_longer_in_one() ? &*longest : nullptr;
}

Diff compare(const Summary& old_run, const Summary& new_run, Tolerance tolerance) {
  Diff diff{.old_run = old_run,
            .new_run = new_run,
            .tolerance = tolerance,
            .matching = std::make_unique<LineMatching>(old_run, new_run),
            .packages = changed_packages(old_run, new_run),
            .settings = changed_settings(old_run, new_run)};
  const RunPair runs(old_run, new_run, *diff.matching);
  diff.findings = compare_findings(runs, tolerance);
  compare_peaks(runs, diff);
  diff.loops = common_loops(runs);
  std::ranges::set_difference(failing_slots(runs, new_run), failing_slots(runs, old_run),
                              std::back_inserter(diff.new_failures));
  return diff;
}

}  // namespace gpumemtrace::analyzer
