#include "analyzer/diff/run_pair.h"

namespace gpumemtrace::analyzer {
namespace {

std::map<Slot, SlotSide> sides_of(const Summary& run) {
  static const LayerSummary kNothingPinned{{trace::kHost, trace::Layer::kPinned}};
  std::map<Slot, SlotSide> sides;
  for (const ProcessSummary& process : run.processes) {
    const auto offer = [&](const LayerSummary& layer) {
      const Slot slot{process.trace->process.rank, layer.totals.device, layer.totals.layer};
      SlotSide& side = sides[slot];
      if (!side.layer || layer.totals.peak_bytes > side.layer->totals.peak_bytes)
        side = {slot, &process, &layer};
    };
    offer(kNothingPinned);
    for (const auto& [number, device] : process.devices) {
      for (const auto& [name, layer] : device.layers) offer(layer);
    }
  }
  return sides;
}

}  // namespace

RunPair::RunPair(const Summary& old_run, const Summary& new_run, const LineMatching& matching)
    : old_run(old_run), new_run(new_run), matching(matching) {
  const auto old_sides = sides_of(old_run), new_sides = sides_of(new_run);
  for (const auto& [sides, gpus] : {std::pair(&old_sides, &old_gpus_), {&new_sides, &new_gpus_}}) {
    for (const auto& [slot, side] : *sides) {
      if (slot.device != trace::kHost) gpus->emplace(slot.rank, slot.device);
    }
  }
  for (const auto& [slot, side] : old_sides) slots_[renamed(slot)].before = side;
  for (const auto& [slot, side] : new_sides) slots_[slot].after = side;
  const auto share = [&](const Summary& run, SlotSide& own, const SlotSide& other) {
    const auto [part, is_new] = shared_parts_.try_emplace({own.process, other.process}, run, *own.process,
                                                          *other.process->trace, matching);
    own.shared = &part->second;
  };
  bool share_a_gpu = false;
  for (auto& [slot, pair] : slots_) {
    if (!pair.is_in_both()) continue;
    share(old_run, pair.before, pair.after);
    share(new_run, pair.after, pair.before);
    share_a_gpu |= slot.device != trace::kHost;
  }
  if (!share_a_gpu)
    throw std::runtime_error("the two runs have no rank and GPU in common, so there is nothing to compare");
}

// A job on one GPU is the same job on another, and `python` is rank 0 of `torchrun`.
Slot RunPair::renamed(Slot old_slot) const {
  if (new_gpus_.empty()) return old_slot;
  const auto& [rank, device] = *new_gpus_.begin();
  if (old_gpus_.size() == 1 && new_gpus_.size() == 1)
    return {rank, old_slot.device == trace::kHost ? trace::kHost : device, old_slot.layer};
  if (old_slot.rank.value_or(0) == 0 && rank.value_or(0) == 0) old_slot.rank = rank;
  return old_slot;
}

Slot RunPair::slot_of(const Summary& run, Owner owner, trace::Layer layer) const {
  const Slot slot{run.processes[owner.process].trace->process.rank, owner.device, layer};
  return &run == &old_run ? renamed(slot) : slot;
}

std::set<Slot> RunPair::slots_of(const Summary& run, const Finding& finding) const {
  std::set<Slot> slots{slot_of(run, {finding.process, finding.device}, finding.layer)};
  for (const auto& other : finding.alike)
    slots.insert(slot_of(run, {other.process, other.device}, finding.layer));
  return slots;
}

}  // namespace gpumemtrace::analyzer
