// Counts how often each stack has recurred, for the schedule of searches. One search serves all stacks, so an
// operation's first stands for those that have often recurred.
#pragma once
#include <atomic>
#include <cstdlib>
#include <memory>

#include "trace/event.h"

namespace gpumemtrace::recorder {

// By all threads. The agent counts them.
inline constinit std::atomic<uint32_t> operations_begun{0};

class Recurrences {
 public:
  Recurrences();

  void count(trace::StackId stack);

 private:
  struct Counter {
    uint32_t hits, operation;
  };
  void count_hit(trace::StackId stack, uint32_t now);

  std::atomic<uint32_t> counted_operation_{0};
  std::unique_ptr<Counter[], void (*)(void*)> counters_;
  // A bit for each stack that has often recurred. These stay in the cache, and the counters would not.
  std::unique_ptr<uint64_t[], void (*)(void*)> familiar_;
};

}  // namespace gpumemtrace::recorder
