#include "analyzer/fit/need.h"

namespace gpumemtrace::analyzer {
namespace {

// The simulator's error outside PyTorch's allocator, as for the note on a small margin.
constexpr int64_t kCloseBytes = 512 << 20;
// The allocator's rounding moves a peak by less than this part.
constexpr int64_t kSamePeak = 50;

bool sizes_itself(const Trial& on_card, Usage unlimited) {
  if (on_card.usage)
    return std::abs(on_card.usage->tensor_bytes - unlimited.tensor_bytes) >
           unlimited.tensor_bytes / kSamePeak;
  return on_card.peak_bytes.value_or(0) > unlimited.tensor_bytes + unlimited.tensor_bytes / kSamePeak;
}

// PyTorch packs its cache otherwise when memory is short, so the gaps may be smaller or larger.
int64_t uncertain_bytes(const Summary& summary) {
  int64_t gaps = 0;
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& [number, device] : process.devices) {
      if (device.peak) gaps = std::max(gaps, device.peak->stranded_bytes.value_or(0));
    }
  }
  return kCloseBytes + gaps;
}

}  // namespace

bool takes_what_there_is(const Trial& trial) {
  return !trial.has_limit && trial.usage && trial.usage->tensor_bytes > kNoLimitBytes / 4;
}

std::optional<Need> need_of(const SimulatedGpus& gpus, const Trial& on_card, const Trial& without_limit) {
  if (!without_limit.usage) return std::nullopt;
  const Usage usage = *without_limit.usage;
  Need need{usage.tensor_bytes, gpus.capacity_bytes - usage.spare_bytes};
  need.depends_on_card = sizes_itself(on_card, usage);
  const int64_t uncertain = uncertain_bytes(without_limit.summary);
  for (const Card& card : cards()) {
    const int64_t spare =
        (card.capacity_mib << 20) - card.context_bytes() - (need.total_bytes - gpus.context_bytes());
    if (&card == gpus.card) {
      if (on_card.usage) need.cards.push_back(&card);
    } else if (spare > -uncertain) {
      (spare >= uncertain ? need.cards : need.close).push_back(&card);
    }
  }
  for (auto* list : {&need.cards, &need.close}) std::ranges::stable_sort(*list, {}, &Card::capacity_mib);
  return need;
}

}  // namespace gpumemtrace::analyzer
