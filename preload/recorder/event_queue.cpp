#include "preload/recorder/event_queue.h"

#include <thread>

namespace gpumemtrace::recorder {

EventQueue::EventQueue(size_t capacity, std::chrono::nanoseconds timeout, Notifier& reader_notifier)
    : slots_(capacity), timeout_(timeout), reader_notifier_(reader_notifier) {}

uint64_t EventQueue::take_place() {
  while (true) {
    uint64_t position = tail_;
    const uint64_t end = head_ + slots_.size();  // pairs with the store in pop_all
    free_below_.store(end, std::memory_order_release);
    if (position < end && tail_.compare_exchange_weak(position, position + 1)) return position;
    if (position >= end && !wait_for_room(position)) {
      ++dropped_;
      return kNowhere;
    }
  }
}

// Counts sleeps and not time, so that a job which was suspended does not wake up past its timeout.
bool EventQueue::wait_for_room(uint64_t position) {
  constexpr std::chrono::microseconds kSleep{200};
  if (gave_up_at_ == position) return false;
  reader_notifier_.notify();
  for (auto sleeps = timeout_ / kSleep; sleeps > 0; --sleeps) {
    if (position < head_ + slots_.size()) return true;
    std::this_thread::sleep_for(kSleep);
  }
  gave_up_at_ = position;
  return false;
}

}  // namespace gpumemtrace::recorder
