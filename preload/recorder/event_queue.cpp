#include "preload/recorder/event_queue.h"

#include <thread>

namespace gpumemtrace::recorder {

EventQueue::EventQueue(size_t capacity, std::chrono::nanoseconds patience, Bell& reader_bell)
    : slots_(capacity), mask_(capacity - 1), patience_(patience), reader_bell_(reader_bell) {
  for (size_t index = 0; index < capacity; ++index) slots_[index].turn = index;
}

void EventQueue::push(const trace::Event& event) {
  while (true) {
    uint64_t position = tail_.load(std::memory_order_relaxed);
    Slot& slot = slots_[position & mask_];
    const uint64_t turn = slot.turn.load(std::memory_order_acquire);  // pairs with the store in pop
    if (turn == position && tail_.compare_exchange_weak(position, position + 1, std::memory_order_relaxed)) {
      slot.event = event;
      slot.turn.store(position + 1, std::memory_order_release);
      prefetch(position + 4);
      if ((position & mask_ / 4) == 0) reader_bell_.ring();
      return;
    }
    if (turn < position && !wait_for_room(position)) {
      ++dropped_;
      return;
    }
  }
}

// Counts naps and not time, so that a job which was suspended does not wake up out of patience.
bool EventQueue::wait_for_room(uint64_t position) {
  constexpr std::chrono::microseconds kNap{200};
  if (gave_up_at_ == position) return false;
  reader_bell_.ring();
  for (auto naps = patience_ / kNap; naps > 0; --naps) {
    if (slots_[position & mask_].turn >= position) return true;
    std::this_thread::sleep_for(kNap);
  }
  gave_up_at_ = position;
  return false;
}

bool EventQueue::pop(trace::Event& out) {
  const uint64_t position = head_.load(std::memory_order_relaxed);
  Slot& slot = slots_[position & mask_];
  if (slot.turn.load(std::memory_order_acquire) != position + 1)
    return false;  // pairs with the store in push
  prefetch(position + 16);
  out = slot.event;
  slot.turn.store(position + slots_.size(), std::memory_order_release);
  head_.store(position + 1, std::memory_order_relaxed);
  return true;
}

}  // namespace gpumemtrace::recorder
