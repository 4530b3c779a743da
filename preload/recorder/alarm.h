// Rings once when tensors have grown by a given amount. It is counted on the allocating thread, since the
// memory can be gone before the aggregating thread wakes.
#pragma once
#include <atomic>
#include <cstdint>

#include "preload/system/hot_path.h"

namespace gpumemtrace::recorder {

class Alarm {
 public:
  // `ring` is called under the allocator's lock. Null turns the alarm off.
  void set(int64_t bytes, void (*ring)()) {
    bytes_left_ = bytes;
    ring_ = ring;
  }

  void count(int64_t change) {
    if (ring_.load(std::memory_order_relaxed)) count_down(change);
  }

 private:
  RARE void count_down(int64_t change) {
    if (bytes_left_.fetch_sub(change) >= change) return;
    if (const auto ring = ring_.exchange(nullptr)) ring();
  }

  std::atomic<int64_t> bytes_left_{0};
  std::atomic<void (*)()> ring_{nullptr};
};
inline constinit Alarm alarm;

}  // namespace gpumemtrace::recorder
