// Which GPU of the old run is which of the new, and how much of their work they share.
#pragma once
#include "analyzer/diff/shared_part.h"

namespace gpumemtrace::analyzer {

// What two runs have in common: process ids differ, ranks and devices do not.
struct Slot {
  std::optional<int64_t> rank;
  int device;
  trace::Layer layer;
  auto operator<=>(const Slot&) const = default;
};

// One slot in one run. Where processes without ranks share a device, the largest stands for them.
struct SlotSide {
  Slot slot{};  // as that run calls it
  const ProcessSummary* process = nullptr;
  const LayerSummary* layer = nullptr;  // null if the run lacks the slot
  const SharedPart* shared = nullptr;   // null if either does
};

struct SlotPair {
  SlotSide before, after;
  bool is_in_both() const { return before.layer && after.layer; }
};

class RunPair {
 public:
  // Throws if the runs have nothing in common.
  RunPair(const Summary& old_run, const Summary& new_run, const LineMatching& matching);

  // By the new run's names, as are all slots that this returns.
  const std::map<Slot, SlotPair>& slots() const { return slots_; }
  Slot slot_of(const Summary& run, Owner owner, trace::Layer layer) const;
  std::set<Slot> slots_of(const Summary& run, const Finding& finding) const;

  const Summary &old_run, &new_run;
  const LineMatching& matching;

 private:
  using Gpus = std::set<std::pair<std::optional<int64_t>, int>>;  // rank and device

  Slot renamed(Slot old_slot) const;

  Gpus old_gpus_, new_gpus_;
  std::map<Slot, SlotPair> slots_;
  std::map<std::pair<const ProcessSummary*, const ProcessSummary*>, SharedPart> shared_parts_;
};

}  // namespace gpumemtrace::analyzer
