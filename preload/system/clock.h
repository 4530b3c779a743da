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
// about every millisecond, and the processor's counter fills in between. So it can step back: by nanoseconds,
// or by up to 2 ms if the thread was interrupted or the counters of two cores differ.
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
    constexpr uint64_t kFilled = 1 << 21;
    last_ = {ticks, monotonic_ns()};
    if (!first_.ticks || ticks < first_.ticks) first_ = last_;
    const uint64_t span = ticks - first_.ticks;
    ticks_to_fill_ = span < 16 * kFilled ? 0 : kFilled;
    if (ticks_to_fill_) {
      const double ns_per_tick = static_cast<double>(last_.ns - first_.ns) / static_cast<double>(span);
      rate_ = static_cast<uint64_t>(std::min(ns_per_tick, 1.0) * 0x1p32);
    }
    return last_.ns;
  }

  uint64_t ticks_to_fill_ = 0, rate_ = 0;
  Reading last_, first_;
};

}  // namespace gpumemtrace
