// The figures of `gpumemtrace.metrics()`. The aggregating thread publishes them, and the job's threads read
// them without a lock, since the ledger's can be held for as long as a large commit takes to prepare.
#pragma once
#include <atomic>
#include <string>

#include "preload/system/notifier.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {
class Ledger;
}

namespace gpumemtrace::recorder {

class Metrics {
 public:
  explicit Metrics(Notifier& aggregate_notifier) : aggregate_notifier_(aggregate_notifier) {}

  // From the allocator's hook and under its lock, so that these are exact however many events wait in the
  // queue.
  static void set_allocator_totals(int8_t device, int64_t allocated_bytes, int64_t reserved_bytes) {
    AllocatorTotals& totals = allocator_totals[device & INT8_MAX];
    totals.allocated_bytes.store(allocated_bytes, std::memory_order_relaxed);
    totals.reserved_bytes.store(reserved_bytes, std::memory_order_relaxed);
    if (allocated_bytes > totals.peak_bytes.load(std::memory_order_relaxed))
      totals.peak_bytes.store(allocated_bytes, std::memory_order_relaxed);
  }
  // An event before this position in the queue has changed the driver's memory.
  void note_driver_change(uint64_t position) { changed_before_.store(position, std::memory_order_relaxed); }
  void add_device(const trace::Device& device);

  // Both are called with the ledger's lock. `position` counts the events that have been aggregated.
  void publish(aggregate::Ledger& ledger, uint64_t position);
  void publish(const trace::Rows& changes);
  // Whether a reader waits for the next `publish`.
  bool is_wanted() const { return is_wanted_; }

  // A name and a number on each line. Only if the driver's memory has just changed, it waits a moment for the
  // events before `position` to be aggregated.
  std::string read(uint64_t position, int64_t dropped_events);

 private:
  static constexpr int kDevices = INT8_MAX + 1;
  static constexpr size_t kLayers = names_of(trace::Layer{}).size(), kKinds = names_of(trace::Kind{}).size();
  using Number = std::atomic<int64_t>;

  struct alignas(64) AllocatorTotals {
    Number allocated_bytes, reserved_bytes, peak_bytes;
  };
  // Each is 0 until it is known.
  struct Device {
    std::array<Number, kLayers> bytes, peak_bytes;
    std::array<Number, kKinds> kinds_at_peak;
    Number capacity_bytes, beside_driver_bytes;
    std::atomic<bool> is_used, has_reading;
  };

  Device& at(int device) { return devices_[device - trace::kHost]; }
  void describe(int device, bool is_behind, std::string& out);

  static inline std::array<AllocatorTotals, kDevices> allocator_totals;
  std::array<Device, kDevices + 1> devices_{};  // the host comes first
  Number failures_{0};
  std::atomic<uint64_t> position_{0}, changed_before_{0};
  std::atomic<bool> is_wanted_{false};
  Notifier& aggregate_notifier_;
};

}  // namespace gpumemtrace::recorder
