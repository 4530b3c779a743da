#include "analyzer/results/diff.h"

#include <algorithm>
#include <set>

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using Gpus = std::set<std::pair<std::optional<int64_t>, int>>;  // rank and device
using Layers = std::map<Slot, const LayerSummary*>;

// Where processes without ranks share a device, the largest stands for them.
Layers layers_of(const Summary& run) {
  static const LayerSummary kNothingPinned{};
  Layers layers;
  for (const ProcessSummary& process : run.processes) {
    const auto& rank = process.trace->process.rank;
    layers.try_emplace({rank, trace::kHost, Layer::kPinned}, &kNothingPinned);
    for (const auto& [number, device] : process.devices) {
      for (const auto& [layer, summary] : device.layers) {
        const LayerSummary*& chosen = layers[{rank, number, layer}];
        if (!chosen || summary.totals.peak_bytes > chosen->totals.peak_bytes) chosen = &summary;
      }
    }
  }
  return layers;
}

Gpus gpus_of(const Layers& layers) {
  Gpus gpus;
  for (const auto& [slot, layer] : layers) {
    if (slot.device != trace::kHost) gpus.emplace(slot.rank, slot.device);
  }
  return gpus;
}

// Gives the old run's slots their names in the new one. A job on one GPU is the same job on another, and
// `python` is rank 0 of `torchrun`.
class Renaming {
 public:
  Renaming(const Layers& old_layers, const Layers& new_layers)
      : old_gpus_(gpus_of(old_layers)), new_gpus_(gpus_of(new_layers)) {}

  Slot operator()(Slot slot) const {
    if (old_gpus_.size() == 1 && new_gpus_.size() == 1) {
      const auto& [rank, device] = *new_gpus_.begin();
      return {rank, slot.device == trace::kHost ? trace::kHost : device, slot.layer};
    }
    if (!new_gpus_.empty() && slot.rank.value_or(0) == 0 && new_gpus_.begin()->first.value_or(0) == 0) {
      slot.rank = new_gpus_.begin()->first;
    }
    return slot;
  }

 private:
  Gpus old_gpus_, new_gpus_;
};

void compare_lines(const Slot& slot, const LayerSummary* before, const LayerSummary* after, Diff& diff) {
  std::map<std::string, LineChange> changes;
  const auto add = [&](const LayerSummary* layer, int64_t LineChange::* side) {
    if (!layer) return;
    for (const Line& line : layer->at_peak) {
      LineChange& change =
          changes.try_emplace(diff.matching->identity_of(line), LineChange{slot}).first->second;
      if (change.*side == 0) change.line = diff.matching->shown_for(&line);
      change.*side += line.bytes;
    }
  };
  add(before, &LineChange::old_bytes);
  add(after, &LineChange::new_bytes);
  for (const auto& [identity, change] : changes) {
    if (change.old_bytes != change.new_bytes) diff.lines.push_back(change);
  }
}

void compare_layers(const Layers& old_layers, const Layers& new_layers, const Renaming& renamed,
                    Tolerance tolerance, Diff& diff) {
  std::map<Slot, std::pair<const LayerSummary*, const LayerSummary*>> pairs;
  for (const auto& [slot, layer] : old_layers) pairs[renamed(slot)].first = layer;
  for (const auto& [slot, layer] : new_layers) pairs[slot].second = layer;
  if (std::ranges::none_of(pairs, [](const auto& entry) {
        return entry.first.device != trace::kHost && entry.second.first && entry.second.second;
      })) {
    throw std::runtime_error("the two runs have no rank and GPU in common, so there is nothing to compare");
  }
  const auto peak = [](const LayerSummary* layer) {
    return layer ? std::optional(layer->totals.peak_bytes) : std::nullopt;
  };
  for (const auto& [slot, pair] : pairs) {
    const auto before = peak(pair.first), after = peak(pair.second);
    if (before.value_or(0) == 0 && after.value_or(0) == 0) continue;
    // The reserved layer lies between two that are judged.
    const bool is_regression =
        (slot.layer == Layer::kTensor || slot.layer == Layer::kDriver || slot.layer == Layer::kPinned) &&
        before && after && tolerance.is_exceeded(*before, *after);
    diff.peaks.push_back({slot, before, after, is_regression});
    compare_lines(slot, pair.first, pair.second, diff);
  }
  std::ranges::stable_sort(diff.lines, std::greater(),
                           [](const LineChange& line) { return std::abs(line.new_bytes - line.old_bytes); });
}

std::vector<Slot> slots_of(const Summary& run, const Finding& finding) {
  std::vector<Slot> slots{{run.process_of(finding).rank, finding.device, finding.layer}};
  for (const Owner& owner : finding.alike) {
    slots.push_back({run.processes[owner.process].trace->process.rank, owner.device, finding.layer});
  }
  return slots;
}

bool share_a_line(const Finding& one, const Finding& other, const LineMatching& matching) {
  const auto identity_of = [&](const Line& line) { return matching.identity_of(line); };
  return std::ranges::find_first_of(one.lines, other.lines, {}, identity_of, identity_of) != one.lines.end();
}

// Rates are compared, over the same number of iterations, so that a longer run is not a worse one.
Change compare_amounts(const Finding& before, const Finding& after, Tolerance tolerance) {
  tolerance.bytes /= after.iterations.value_or(1);
  if (tolerance.is_exceeded(before.amount(), after.amount())) return Change::kWorse;
  return tolerance.is_exceeded(after.amount(), before.amount()) ? Change::kBetter : Change::kSame;
}

void compare_findings(const Renaming& renamed, Tolerance tolerance, Diff& diff) {
  std::vector<const Finding*> unmatched;
  unmatched.reserve(diff.old_run.findings.size());
  for (const Finding& finding : diff.old_run.findings) unmatched.push_back(&finding);
  for (const Finding& finding : diff.new_run.findings) {
    const auto match = std::ranges::find_if(unmatched, [&](const Finding* old) {
      const auto old_slots = slots_of(diff.old_run, *old);
      return old->verdict == finding.verdict && share_a_line(*old, finding, *diff.matching) &&
             std::ranges::find_first_of(old_slots, slots_of(diff.new_run, finding), {}, std::cref(renamed)) !=
                 old_slots.end();
    });
    if (match == unmatched.end()) {
      diff.findings.push_back({Change::kNew, &finding, nullptr});
    } else {
      diff.findings.push_back({compare_amounts(**match, finding, tolerance), &finding, *match});
      unmatched.erase(match);
    }
  }
  for (const Finding* finding : unmatched) diff.findings.push_back({Change::kGone, finding, nullptr});
  std::ranges::stable_sort(diff.findings, {}, &FindingChange::change);
}

std::set<Slot> failing_slots(const Summary& run) {
  std::set<Slot> slots;
  for (const ProcessSummary& process : run.processes) {
    for (const FailureSummary& failure : process.failures) {
      if (!failure.survived) slots.insert({process.trace->process.rank, failure.device, Layer::kTensor});
    }
  }
  return slots;
}

}  // namespace

bool Diff::is_regression() const {
  return !new_failures.empty() || std::ranges::any_of(peaks, &PeakChange::is_regression) ||
         std::ranges::any_of(findings, &FindingChange::is_regression);
}

Diff compare(const Summary& old_run, const Summary& new_run, Tolerance tolerance) {
  Diff diff{
      .old_run = old_run, .new_run = new_run, .matching = std::make_unique<LineMatching>(old_run, new_run)};
  const Layers old_layers = layers_of(old_run), new_layers = layers_of(new_run);
  const Renaming renamed(old_layers, new_layers);
  compare_layers(old_layers, new_layers, renamed, tolerance, diff);
  compare_findings(renamed, tolerance, diff);
  std::set<Slot> failures = failing_slots(new_run);
  for (const Slot& slot : failing_slots(old_run)) failures.erase(renamed(slot));
  diff.new_failures.assign(failures.begin(), failures.end());
  return diff;
}

}  // namespace gpumemtrace::analyzer
