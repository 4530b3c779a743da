// A bounded queue with many writers and one reader.
//
// Events come out whole, in the order in which their writers took a place. A lost free would look like a
// leak, so a writer waits at a full queue for as long as the reader makes progress. If it makes none for
// `patience`, events are dropped and counted, without more waiting, until it does.
#pragma once
#include <atomic>
#include <vector>

#include "preload/system/bell.h"
#include "preload/system/hot_path.h"
#include "trace/event.h"

namespace gpumemtrace::recorder {

class EventQueue {
 public:
  // `capacity` is a power of two. `reader_bell` rings each time that a quarter of it has been written.
  EventQueue(size_t capacity, std::chrono::nanoseconds patience, Bell& reader_bell);

  void push(const trace::Event& event);
  bool pop(trace::Event& out);

  uint64_t pushed() const { return tail_; }
  uint64_t popped() const { return head_; }
  int64_t dropped() const { return dropped_; }

 private:
  struct alignas(64) Slot {
    // Its next position when free; that plus one when it holds an event.
    std::atomic<uint64_t> turn;
    trace::Event event;
  };
  // The other side's core had the slot last.
  void prefetch(uint64_t position) { asm("prefetchw %0" : : "m"(slots_[position & mask_])); }
  RARE bool wait_for_room(uint64_t position);

  std::vector<Slot> slots_;
  const uint64_t mask_;
  const std::chrono::nanoseconds patience_;
  Bell& reader_bell_;
  alignas(64) std::atomic<uint64_t> tail_{0};
  alignas(64) std::atomic<uint64_t> head_{0};
  alignas(64) std::atomic<uint64_t> gave_up_at_{UINT64_MAX};
  std::atomic<int64_t> dropped_{0};
};

}  // namespace gpumemtrace::recorder
