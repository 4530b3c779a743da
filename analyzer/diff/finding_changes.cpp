#include "analyzer/diff/finding_changes.h"

#include "analyzer/diff/leaking_loops.h"

namespace gpumemtrace::analyzer {
namespace {

// One run's finding, and the other run beside it.
class Evidence {
 public:
  Evidence(const RunPair& runs, const Summary& run, const Finding& finding, Tolerance tolerance)
      : finding_(finding), lines_(runs.matching.identities_of(finding)), tolerance_(tolerance) {
    for (const Slot& slot : runs.slots_of(run, finding)) {
      const auto pair = runs.slots().find(slot);
      if (pair == runs.slots().end() || !pair->second.is_in_both()) continue;
      const auto& [before, after] = pair->second;
      sides_.push_back(&run == &runs.old_run ? Sides{&before, &after} : Sides{&after, &before});
    }
  }

  void add_lines(Identities lines) { lines_.merge(lines); }

  // A verdict has thresholds, and needs iterations and holders, which a run may just have lacked. So this
  // asks the lines themselves whether they did as much in the other run, over the iterations that both have.
  bool did_as_much_there(bool in_doubt) const {
    return !sides_.empty() && std::ranges::all_of(sides_, [&](const Sides& sides) {
      const auto& [own, other] = sides;
      if (finding_.verdict == Verdict::kRetained) {
        return !tolerance_.is_exceeded(other->shared->kept(other->slot.device, lines_),
                                       own->shared->kept(own->slot.device, lines_));
      }
      if (finding_.verdict != Verdict::kLeak) return false;
      const int64_t here = own->shared->piled_up(own->slot.device, finding_.layer, lines_),
                    there = other->shared->piled_up(other->slot.device, finding_.layer, lines_, in_doubt);
      return there > 0 && here >= finding_.amount() / 2 && !tolerance_.is_exceeded(there, here);
    });
  }

  bool is_shorter() const {
    return std::ranges::any_of(
        sides_, [](const Sides& sides) { return !sides.other->shared->longer_loops().empty(); });
  }

  bool came_after_the_other_ended() const {
    return !sides_.empty() && std::ranges::all_of(sides_, [&](const Sides& sides) {
      return !sides.own->shared->longer_loops().empty() &&
             sides.own->shared->kept(sides.own->slot.device, lines_) == 0;
    });
  }

  // Fragmentation and the height of a spike can rise with a run's length alone.
  bool is_larger_only_by_length() const {
    const auto layer = finding_.layer == trace::Layer::kReserved ? trace::Layer::kDriver : finding_.layer;
    return !sides_.empty() && std::ranges::all_of(sides_, [&](const Sides& sides) {
      const auto& [own, other] = sides;
      const auto *here = totals_of(*own->process->trace, own->slot.device, layer),
                 *there = totals_of(*other->process->trace, other->slot.device, layer);
      return here && there && own->shared->peak(*here) < here->peak_bytes &&
             !tolerance_.is_exceeded(there->peak_bytes, own->shared->peak(*here));
    });
  }

 private:
  struct Sides {
    const SlotSide *own, *other;
  };

  const Finding& finding_;
  Identities lines_;
  Tolerance tolerance_;
  std::vector<Sides> sides_;
};

// 0 for different faults. A variable still tells a leak whose line was rewritten.
double similarity_of(const RunPair& runs, const Finding& before, const Finding& after) {
  const auto old_slots = runs.slots_of(runs.old_run, before);
  if (before.verdict != after.verdict ||
      std::ranges::find_first_of(old_slots, runs.slots_of(runs.new_run, after)) == old_slots.end())
    return 0;
  if (before.lines.empty() && after.lines.empty()) return 1;
  const Identities old_lines = runs.matching.identities_of(before);
  double shared = 0, all = 0;
  for (const Line& line : after.lines) {
    const double weight = static_cast<double>(std::max<int64_t>(line.bytes, 1));
    all += weight;
    if (old_lines.contains(runs.matching.identity_of(line.main_frame()))) shared += weight;
  }
  const bool has_same_holder = !before.holders.empty() && !after.holders.empty() &&
                               before.holders[0].is_reachable() &&
                               before.holders[0].path == after.holders[0].path;
  return (shared > 0 ? shared / all : 0) + has_same_holder;
}

// Two findings can be the same fault only if they share one of these.
Identities keys_of(const RunPair& runs, const Finding& finding) {
  Identities keys = runs.matching.identities_of(finding);
  if (finding.lines.empty()) keys.insert("");
  if (!finding.holders.empty() && finding.holders[0].is_reachable())
    keys.insert('\n' + finding.holders[0].path);
  return keys;
}

// Whether `own` is worse than `other`. Leaks go by their rates, so that a longer run is not a worse one.
bool exceeds(const RunPair& runs, const Summary& run, const Finding& own, const Finding& other,
             Tolerance tolerance) {
  Evidence evidence(runs, run, own, tolerance);
  evidence.add_lines(runs.matching.identities_of(other));
  if (evidence.did_as_much_there(false)) return false;
  if (own.verdict == Verdict::kRetained) return true;
  if (own.verdict != Verdict::kLeak && evidence.is_larger_only_by_length()) return false;
  tolerance.bytes /= std::max<int64_t>(1, own.iterations.value_or(1));
  if (tolerance.is_exceeded(other.amount(), own.amount())) return true;
  // A leak has spread to GPUs that were free of it.
  const auto others_slots = runs.slots_of(&run == &runs.old_run ? runs.new_run : runs.old_run, other);
  return own.verdict == Verdict::kLeak && std::ranges::any_of(runs.slots_of(run, own), [&](const Slot& slot) {
           return !others_slots.contains(slot) && runs.slots().contains(slot) &&
                  runs.slots().at(slot).is_in_both();
         });
}

// Empty for what only the runs' lengths made a finding of.
std::optional<Change> classify_unmatched(const RunPair& runs, const Summary& run, const Finding& finding,
                                         Tolerance tolerance) {
  const bool is_new = &run == &runs.new_run;
  const Evidence evidence(runs, run, finding, tolerance);
  if (finding.explains_failure || !evidence.did_as_much_there(evidence.is_shorter()))
    return is_new ? Change::kNew : Change::kGone;
  // The longer run shows that the growth levels off, as a buffer's does.
  const bool is_length =
      finding.verdict == Verdict::kLeak ? evidence.is_shorter() : evidence.came_after_the_other_ended();
  return is_length ? std::nullopt : std::optional(Change::kSame);
}

// Tells whether the new run did the work in which the old one had a fault.
class Coverage {
 public:
  explicit Coverage(const RunPair& runs) : runs_(runs) {}

  bool reaches(const Finding& fault) {
    if (fault.verdict != Verdict::kLeak) return !runs_.new_run.is_cut_short();
    const auto rank = runs_.slot_of(runs_.old_run, {fault.process, fault.device}, fault.layer).rank;
    std::vector<const trace::Trace*> traces;
    for (const ProcessSummary& process : runs_.new_run.processes) {
      if (process.trace->process.rank == rank) traces.push_back(process.trace);
    }
    const trace::Trace& old_trace = *runs_.old_run.processes[fault.process].trace;
    return loops_.try_emplace(fault.process, old_trace, traces, runs_.matching)
        .first->second.ran_again(fault);
  }

 private:
  const RunPair& runs_;
  std::map<size_t, LeakingLoops> loops_;  // by the old run's process
};

}  // namespace

std::vector<FindingChange> compare_findings(const RunPair& runs, Tolerance tolerance) {
  std::multimap<double, std::pair<const Finding*, const Finding*>, std::greater<>> candidates;
  std::map<std::string, std::vector<const Finding*>> old_by_key;
  for (const Finding& before : runs.old_run.findings) {
    for (const std::string& key : keys_of(runs, before)) old_by_key[key].push_back(&before);
  }
  for (const Finding& after : runs.new_run.findings) {
    std::set<const Finding*> related;
    for (const std::string& key : keys_of(runs, after))
      related.insert(old_by_key[key].begin(), old_by_key[key].end());
    for (const Finding* before : related) {
      if (const double similarity = similarity_of(runs, *before, after); similarity > 0)
        candidates.emplace(similarity, std::pair(before, &after));
    }
  }
  std::map<const Finding*, const Finding*> partners;
  for (const auto& [similarity, pair] : candidates) {
    const auto [before, after] = pair;
    if (!partners.contains(before) && !partners.contains(after))
      partners.insert({{before, after}, {after, before}});
  }

  std::vector<FindingChange> changes;
  for (const Finding& after : runs.new_run.findings) {
    if (const auto partner = partners.find(&after); partner != partners.end()) {
      const Finding& before = *partner->second;
      const Change change = exceeds(runs, runs.new_run, after, before, tolerance)   ? Change::kWorse
                            : exceeds(runs, runs.old_run, before, after, tolerance) ? Change::kBetter
                                                                                    : Change::kSame;
      changes.push_back({change, &before, &after});
    } else if (const auto change = classify_unmatched(runs, runs.new_run, after, tolerance)) {
      changes.push_back({*change, nullptr, &after});
    }
  }
  Coverage coverage(runs);
  for (const Finding& before : runs.old_run.findings) {
    if (partners.contains(&before)) continue;
    auto change = classify_unmatched(runs, runs.old_run, before, tolerance);
    if (change == Change::kGone && !coverage.reaches(before)) change = Change::kUntested;
    if (change) changes.push_back({*change, &before, nullptr});
  }
  std::ranges::stable_sort(changes, {}, &FindingChange::change);
  return changes;
}

}  // namespace gpumemtrace::analyzer
