// Wakes sleeping threads. It takes no lock, so it may be used in a signal handler or after a fork.
#pragma once
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>

#include "preload/system/clock.h"

namespace gpumemtrace {

class Notifier {
 public:
  void notify() {
    ++notifications_;
    syscall(SYS_futex, &notifications_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  // Sleeps until `is_ready`, which is asked at each notification. False if the time ran out.
  template <class Predicate>
  bool wait(std::chrono::nanoseconds limit, Predicate is_ready) {
    const int64_t deadline = monotonic_ns() + limit.count();
    while (true) {
      const uint32_t seen = notifications_;
      if (is_ready()) return true;
      const int64_t left = deadline - monotonic_ns();
      if (left <= 0) return false;
      const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
      syscall(SYS_futex, &notifications_, FUTEX_WAIT_PRIVATE, seen, &timeout);
    }
  }

 private:
  std::atomic<uint32_t> notifications_{0};
};

}  // namespace gpumemtrace
