#include "preload/recorder/recurrences.h"

#include "preload/recorder/search_schedule.h"
#include "preload/stacks/stack_tree.h"
#include "preload/system/job_thread.h"

namespace gpumemtrace::recorder {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr size_t kCountedStacks = size_t{2} * stacks::StackTree::kMaxNodes;

// Zeroed pages cost nothing until their stacks exist.
Recurrences::Recurrences()
    : counters_(static_cast<Counter*>(calloc(kCountedStacks, sizeof(Counter))), free),
      familiar_(static_cast<uint64_t*>(calloc(kCountedStacks / 64, sizeof(uint64_t))), free) {
  if (!counters_ || !familiar_) throw std::bad_alloc();
}

// Threads may lose each other's counts, which only puts a check off.
void Recurrences::count(trace::StackId stack) {
  const uint32_t now = operations_begun.load(kRelaxed);
  const bool is_familiar = std::atomic_ref(familiar_[stack / 64]).load(kRelaxed) >> (stack % 64) & 1;
  if (counted_operation_.load(kRelaxed) == now && is_familiar && job_thread.is_in_operation() &&
      !search_schedule.awaits_allocation()) [[likely]]
    return;
  counted_operation_.store(now, kRelaxed);
  count_hit(stack, now);
}

void Recurrences::count_hit(trace::StackId stack, uint32_t now) {
  constexpr uint32_t kFamiliarHits = 64;
  const std::atomic_ref hits(counters_[stack].hits), operation(counters_[stack].operation);
  const bool is_same_operation = operation.load(kRelaxed) == now;
  uint32_t count = 0;
  if (!is_same_operation || !job_thread.is_in_operation()) {
    count = hits.load(kRelaxed) + 1;
    hits.store(count, kRelaxed);
    operation.store(now, kRelaxed);
    if (count == kFamiliarHits)
      std::atomic_ref(familiar_[stack / 64]).fetch_or(uint64_t{1} << (stack % 64), kRelaxed);
  }
  search_schedule.note_allocation(count, is_same_operation);
}

}  // namespace gpumemtrace::recorder
