#pragma once
#include <algorithm>
#include <chrono>
#include <cstdint>

#include "preload/system/hot_path.h"

namespace gpumemtrace {

inline int64_t monotonic_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The same clock for about half the cost, since it does not wait for the instructions before it. It is read
// every few milliseconds, and the processor's counter fills in between. So it can step back: by microseconds,
// or by that interval if the counters of two cores differ.
class QuickClock {
 public:
  int64_t now_ns() {
    const uint64_t ticks = __builtin_ia32_rdtsc(), since = ticks - last_.ticks;
    return since < ticks_to_fill_ ? last_.ns + static_cast<int64_t>(since * rate_ >> 32) : read(ticks);
  }

 private:
  struct Reading {
    uint64_t ticks = 0;
    int64_t ns = 0;
  };

  RARE int64_t read(uint64_t ticks) {
    constexpr uint64_t kLeastSpan = 1 << 25, kMostFilled = 1 << 24, kInterrupted = 1 << 15;
    last_ = {ticks, monotonic_ns()};
    ticks_to_fill_ = 0;
    if (__builtin_ia32_rdtsc() - ticks > kInterrupted) return last_.ns;
    if (!first_.ticks || ticks < first_.ticks) first_ = last_;
    if (const uint64_t span = ticks - first_.ticks; span >= kLeastSpan) {
      ticks_to_fill_ = std::min(span / 16, kMostFilled);
      const double ns_per_tick = static_cast<double>(last_.ns - first_.ns) / static_cast<double>(span);
      rate_ = static_cast<uint64_t>(std::min(ns_per_tick, 1.0) * 0x1p32);
    }
    return last_.ns;
  }

  uint64_t ticks_to_fill_ = 0, rate_ = 0;
  Reading last_, first_;
};

}  // namespace gpumemtrace
