#include "preload/monitor/monitor.h"

#include <utility>

namespace gpumemtrace::monitor {
namespace {

constexpr int64_t kHostEveryNs = 200'000'000, kDevicesEveryNs = 1'000'000'000, kAfterGrowthNs = 20'000'000;
constexpr std::chrono::milliseconds kLongestAnswer{1000};
// NVML starts during the first, often in all of a machine's ranks at once.
constexpr std::chrono::milliseconds kLongestFirstAnswer{3000};
constexpr int kAttemptsWhenAsked = 5;

}  // namespace

Monitor::Monitor(const WithLedger& with_ledger, int64_t origin_ns, bool uses_nvml, double allowed_seconds)
    : with_ledger_(with_ledger),
      origin_ns_(origin_ns),
      sampler_(activity_, with_ledger, origin_ns, uses_nvml),
      allowance_(allowed_seconds) {}

void Monitor::run(const std::function<bool()>& is_open) {
  const Host host;
  int64_t next_host_ns = 0, devices_read_ns = monotonic_ns(), rest_ns = 0, previous_took_ns = 0;
  for (bool is_last = false; !is_last && is_open();) {
    is_last = finishing_;
    if (asked_ != answered_) {
      answer_ = serve(purpose_, device_);
      ++answered_;
      answer_notifier_.notify();
    }
    const int64_t now = monotonic_ns();
    if (now >= next_host_ns || is_last) {
      read_host(host);
      next_host_ns = now + kHostEveryNs;
    }
    const auto next_devices_ns = [&] {
      return devices_read_ns + std::max(rest_ns, is_stale_ ? kAfterGrowthNs : kDevicesEveryNs);
    };
    if (now >= next_devices_ns() || is_last) {
      is_stale_ = false;
      devices_read_ns = monotonic_ns();
      read_all(is_last ? kAttemptsWhenAsked : 2);
      // Where NVML is slow, it is asked less often. One slow answer does not show that.
      const int64_t took_ns = monotonic_ns() - devices_read_ns;
      rest_ns = 50 * std::min(took_ns, std::exchange(previous_took_ns, took_ns));
    }
    const bool was_stale = is_stale_;
    question_notifier_.wait(
        std::chrono::nanoseconds(std::min(next_host_ns, next_devices_ns()) - monotonic_ns()),
        [&] { return finishing_ || asked_ != answered_ || is_stale_ != was_stale; });
  }
  finished_ = true;
  answer_notifier_.notify();
}

void Monitor::read_host(const Host& host) {
  auto memory = host.read();
  if (!memory) return;
  memory->time_ns = monotonic_ns() - origin_ns_;
  // A large change must reach the disk before the kernel's killer comes.
  const int64_t room = memory->room_bytes();
  const bool is_urgent = std::abs(room - committed_room_bytes_) > room / 20;
  if (is_urgent) committed_room_bytes_ = room;
  with_ledger_([&](aggregate::Ledger& ledger) {
    ledger.readings().add_host(*memory);
    return is_urgent;
  });
}

void Monitor::read_all(int attempts) {
  for (int device = 0; device < kMostDevices; ++device) {
    if (is_watched_[device]) sampler_.read(device, false, attempts);
  }
}

void Monitor::finish() noexcept {
  if (finishing_.exchange(true)) return;
  question_notifier_.notify();
  answer_notifier_.wait(kLongestAnswer, [&] { return finished_.load(); });
}

std::optional<int64_t> Monitor::serve(Purpose purpose, int device) {
  if (purpose == Purpose::kAfter || purpose == Purpose::kAfterContext)
    return sampler_.measure_after(device, purpose == Purpose::kAfterContext);
  const bool is_done = purpose == Purpose::kBefore || purpose == Purpose::kBeforeContext
                           ? sampler_.measure_before(device, purpose == Purpose::kBeforeContext)
                           : sampler_.read(device, purpose == Purpose::kReadAtFailure, kAttemptsWhenAsked);
  return is_done ? std::optional<int64_t>(0) : std::nullopt;
}

// While an earlier question is unanswered the thread is stuck, and nobody else waits for it.
std::optional<int64_t> Monitor::ask(Purpose purpose, int device) {
  const int64_t began_ns = monotonic_ns();
  const std::unique_lock lock(asking_, kLongestAnswer);
  if (!lock || finishing_ || finished_ || asked_ != answered_) return std::nullopt;
  purpose_ = purpose;
  device_ = device;
  const bool is_first = ++asked_ == 1;
  question_notifier_.notify();
  answer_notifier_.wait(is_first ? kLongestFirstAnswer : kLongestAnswer,
                        [&] { return finished_ || asked_ == answered_; });
  if (purpose != Purpose::kReadAtFailure && !is_first) allowance_.spend_since(began_ns);
  return asked_ == answered_ ? answer_ : std::nullopt;
}

void Monitor::note_growth(int device) {
  any_has_grown_ = has_grown_[device] = true;
  if (!is_stale_.exchange(true)) question_notifier_.notify();
}

void Monitor::before_release(bool is_last) {
  is_last = is_last && !has_read_end_.exchange(true);
  if (!is_last && (!any_has_grown_.exchange(false) || !allowance_.has_time())) return;
  // A job that climbs in small steps, with a free after each, must leave time for the rest.
  const double margin = allowance_.has_time(0.1) ? 0 : 0.01;
  for (int device = 0; device < kMostDevices; ++device) {
    bool is_due = is_last && is_watched_[device];
    if (has_grown_[device].load(std::memory_order_relaxed) && has_grown_[device].exchange(false)) {
      with_ledger_([&](aggregate::Ledger& ledger) {
        is_due |= ledger.readings().has_unread_peak(device, margin);
        return false;
      });
    }
    if (is_due) read(device);
  }
}

// Two measurements at once on one device would each count both costs.
bool Monitor::begin_measurement(int device, bool is_context) {
  uint64_t count = activity_.measurements[device];
  if (count % 2 || (!is_context && !allowance_.has_time()) ||
      !activity_.measurements[device].compare_exchange_strong(count, count + 1))
    return false;
  if (ask(is_context ? Purpose::kBeforeContext : Purpose::kBefore, device)) return true;
  end_measurement(device);
  return false;
}

std::optional<int64_t> Monitor::cost(int device, bool is_context) {
  return ask(is_context ? Purpose::kAfterContext : Purpose::kAfter, device);
}

void Monitor::end_measurement(int device) { ++activity_.measurements[device]; }

}  // namespace gpumemtrace::monitor
