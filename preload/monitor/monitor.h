// The thread that reads NVML and the host's memory, now and then and when a hook asks.
//
// A hook never calls NVML itself: it waits for this thread, for a limited time, and within an allowance.
#pragma once
#include "preload/monitor/allowance.h"
#include "preload/monitor/host.h"
#include "preload/monitor/sampler.h"
#include "preload/system/notifier.h"

namespace gpumemtrace::monitor {

class Monitor {
 public:
  Monitor(const WithLedger& with_ledger, int64_t origin_ns, bool uses_nvml, double allowed_seconds);

  // The thread's body. It returns after `finish`, or when `is_open` says no.
  void run(const std::function<bool()>& is_open);

  // Takes the last readings, and calls the driver no more. Safe in a signal handler.
  void finish() noexcept;

  Activity& activity() { return activity_; }
  void watch(int device) { is_watched_[device] = true; }
  bool is_watching(int device) const { return is_watched_[device]; }
  void note_growth(int device);

  // Memory is about to be given back, so a peak would go unread. With `is_last`, so would the job's end.
  void before_release(bool is_last);
  void read(int device) { ask(Purpose::kRead, device); }
  void read_at_failure(int device) { ask(Purpose::kReadAtFailure, device); }

  // If the first is true, the other two must follow: the last after the cost has been posted.
  bool begin_measurement(int device, bool is_context);
  std::optional<int64_t> cost(int device, bool is_context);
  void end_measurement(int device);

 private:
  enum class Purpose { kRead, kReadAtFailure, kBefore, kBeforeContext, kAfter, kAfterContext };
  std::optional<int64_t> ask(Purpose purpose, int device);
  std::optional<int64_t> serve(Purpose purpose, int device);
  void read_host(const Host& host);
  void read_all(int attempts);

  const WithLedger with_ledger_;
  const int64_t origin_ns_;
  Activity activity_;
  Sampler sampler_;
  Allowance allowance_;
  int64_t committed_room_bytes_ = 0;
  std::array<std::atomic<bool>, kMostDevices> is_watched_{}, has_grown_{};
  std::atomic<bool> any_has_grown_{false}, is_stale_{false}, has_read_end_{false}, finishing_{false},
      finished_{false};

  // One question at a time. The asker writes it before `asked_` rises, the thread its answer before
  // `answered_` does.
  std::timed_mutex asking_;
  Purpose purpose_ = Purpose::kRead;
  int device_ = 0;
  std::optional<int64_t> answer_;
  std::atomic<uint64_t> asked_{0}, answered_{0};
  Notifier question_notifier_, answer_notifier_;
};

}  // namespace gpumemtrace::monitor
