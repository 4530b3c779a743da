// A bounded queue with many writers and one reader.
//
// Events come out whole, in the order in which their writers took a place. A lost free would look like a
// leak, so a writer waits at a full queue for as long as the reader makes progress. If it makes none for
// `timeout`, events are dropped and counted, without more waiting, until it does.
#pragma once
#include <atomic>
#include <span>
#include <vector>

#include "preload/system/hot_path.h"
#include "preload/system/notifier.h"
#include "trace/event.h"

namespace gpumemtrace::recorder {

class EventQueue {
 public:
  // `capacity` is a power of two. `reader_notifier` rings when over a third of it waits. A ring is a system
  // call, which a writer is spared while the reader keeps up by its own clock.
  EventQueue(size_t capacity, std::chrono::nanoseconds timeout, Notifier& reader_notifier);

  void push(const trace::Event& event) {
    push_with([&](trace::Event& out) { out = event; });
  }
  // `fill` writes the event in its place, and must not throw or wait. Copying an event that was only just
  // written would stall the processor for longer than all the rest takes.
  template <class Fill>
  void push_with(Fill fill) {
    uint64_t position = tail_.load(std::memory_order_relaxed);
    if (position >= free_below_.load(std::memory_order_acquire) ||
        !tail_.compare_exchange_strong(position, position + 1, std::memory_order_relaxed)) [[unlikely]] {
      position = take_place();
      if (position == kNowhere) return;
    }
    const uint64_t mask = writers_slots_.size() - 1;
    Slot* slots = writers_slots_.data();
    fill(slots[position & mask].event);
    slots[position & mask].sequence.store(position + 1, std::memory_order_release);
    asm("prefetchw %0" : : "m"(slots[(position + 4) & mask]));  // the reader's core had it last
    if ((position & mask / 8) == 0) wake_reader_if_behind(position);
  }
  // Gives `take` the events that wait, in their places: at most as many as the queue holds.
  template <class Take>
  void pop_all(Take take) {
    const std::span<const Slot> slots = slots_;
    const uint64_t mask = slots.size() - 1;
    uint64_t position = head_.load(std::memory_order_relaxed);
    for (const uint64_t end = position + slots.size(); position < end;) {
      const Slot& slot = slots[position & mask];
      if (slot.sequence.load(std::memory_order_acquire) != position + 1) return;
      __builtin_prefetch(&slots[(position + 16) & mask]);
      take(slot.event);
      head_.store(++position, std::memory_order_release);
    }
  }

  uint64_t pushed() const { return tail_; }
  uint64_t popped() const { return head_; }
  int64_t dropped() const { return dropped_; }

 private:
  struct alignas(64) Slot {
    std::atomic<uint64_t> sequence;  // one more than the position of its event
    trace::Event event;
  };
  static constexpr uint64_t kNowhere = UINT64_MAX;

  RARE uint64_t take_place();
  bool wait_for_room(uint64_t position);
  RARE void wake_reader_if_behind(uint64_t position) {
    if (position > head_ + slots_.size() / 3) reader_notifier_.notify();
  }

  std::vector<Slot> slots_;
  const std::chrono::nanoseconds timeout_;
  Notifier& reader_notifier_;
  // All that a writer needs is in one cache line, which the reader leaves alone.
  alignas(64) std::atomic<uint64_t> tail_{0};
  std::atomic<uint64_t> free_below_{0};  // as far as a writer last saw
  const std::span<Slot> writers_slots_{slots_};
  alignas(64) std::atomic<uint64_t> head_{0};
  alignas(64) std::atomic<uint64_t> gave_up_at_{kNowhere};
  std::atomic<int64_t> dropped_{0};
};

}  // namespace gpumemtrace::recorder
