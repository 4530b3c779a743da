// Asks the agent to look for growth each time that a stack has recurred twice as often.
//
// A leaking loop can be over before the aggregating thread wakes, so the request comes from the allocating
// thread. One look serves all stacks, so an operation's first stands for those that have often recurred.
#pragma once
#include <atomic>
#include <cstdlib>
#include <memory>

#include "trace/event.h"

namespace gpumemtrace::recorder {

// The agent serves it as the next operation begins.
struct GrowthCheck {
  std::atomic<bool> is_wanted{false};
  std::atomic<uint32_t> operations_begun{0};
  // Until this monotonic time the agent can afford no search, and is not asked for one.
  std::atomic<int64_t> resumes_ns{0};
  // For a loop that begins none. Safe without the GIL.
  std::atomic<void (*)()> interrupt{nullptr};

  // A failure that PyTorch calls no observer for. The agent hears of it as soon as Python code runs again.
  std::atomic<int> failed_device{-1};
  std::atomic<int64_t> limit_bytes{0}, free_bytes{0};
  void tell_of_failure(int device, int64_t limit, int64_t free) {
    limit_bytes = limit;
    free_bytes = free;
    failed_device = device;
    is_wanted = true;
    if (const auto request = interrupt.load()) request();
  }
};
inline constinit GrowthCheck growth_check;

class Recurrences {
 public:
  Recurrences();

  // `has_doubled` is the aggregating thread's word, which covers growth that begins late.
  void count(trace::StackId stack, bool has_doubled);

 private:
  struct Counter {
    uint32_t turns, operation;
  };
  void count_turn(trace::StackId stack, uint32_t now, bool has_doubled);
  void ask_for_check(bool is_same_operation, bool is_urgent);

  std::atomic<uint32_t> counted_operation_{0};
  std::atomic<uint64_t> turns_{0}, interrupts_{0};
  std::unique_ptr<Counter[], void (*)(void*)> counters_;
  // A bit for each stack that has often recurred. These stay in the cache, and the counters would not.
  std::unique_ptr<uint64_t[], void (*)(void*)> familiar_;
};

}  // namespace gpumemtrace::recorder
