#include "preload/recorder/search_schedule.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>

#include "preload/system/clock.h"
#include "preload/system/hot_path.h"
#include "preload/system/job_thread.h"

namespace gpumemtrace::recorder {
namespace {

using aggregate::Occasion;

// A short job gets a fixed allowance, since a share of its time would find nothing. Failures have an
// allowance and a share of their own.
constexpr double kShareOfTime = 0.005, kAllowanceSeconds = 3, kFailuresAllowanceSeconds = 10;
constexpr double kLeastSeconds = 0.02, kMostAllowanceSeconds = 3600;
constexpr uint32_t kFewestRecurrences = 4;
// Outside operations each check interrupts the job, and a job can have stacks by the hundred thousand.
constexpr uint64_t kFreeInterrupts = 4096, kRecurrencesForEachMore = 64;

}  // namespace

std::optional<std::string> SearchSchedule::start(std::string_view allowance) {
  began_ns_ = monotonic_ns();
  double seconds = -1;
  const char* end =
      std::from_chars(allowance.begin() + allowance.starts_with('+'), allowance.end(), seconds).ptr;
  const bool is_valid = end == allowance.end() && seconds >= 0 && seconds <= kMostAllowanceSeconds;
  allowance_ = is_valid ? seconds : kAllowanceSeconds;
  if (is_valid || allowance.empty()) return std::nullopt;
  return fmt::format("GPUMEMTRACE_HOLDER_SECONDS={} is not a number from 0 to {}, so {} is used", allowance,
                     kMostAllowanceSeconds, kAllowanceSeconds);
}

// Threads may lose each other's counts, which only puts an interrupt off.
void SearchSchedule::note_allocation(uint32_t recurrences, bool is_same_operation) {
  if (recurrences)
    recurrences_.store(recurrences_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  const bool is_urgent = awaits_allocation() && has_doubled_site_.exchange(false);
  if (is_urgent || (recurrences >= kFewestRecurrences && std::has_single_bit(recurrences)))
    ask(is_same_operation, is_urgent);
}

RARE void SearchSchedule::ask(bool is_same_operation, bool is_urgent) {
  if (monotonic_ns() < resumes_ns_) return;
  is_wanted_ = true;
  const auto interrupt = interrupt_.load();
  if (!interrupt || !is_same_operation || job_thread.is_in_operation()) return;
  if (!is_urgent && interrupts_ > kFreeInterrupts + recurrences_ / kRecurrencesForEachMore) return;
  ++interrupts_;
  interrupt();
}

void SearchSchedule::note_failure(int device, int64_t limit_bytes, int64_t free_bytes) {
  limit_bytes_ = limit_bytes;
  free_bytes_ = free_bytes;
  failed_device_ = device;
  is_wanted_ = true;
  if (const auto interrupt = interrupt_.load()) interrupt();
}

void SearchSchedule::note_time_spent(Occasion occasion, bool is_in_set_up, double seconds) {
  (occasion == Occasion::kFailure ? spent_at_failures_ : spent_) += seconds;
  if (is_in_set_up) spent_in_set_up_ = spent_.load();
}

std::optional<SearchSchedule::Due> SearchSchedule::take_due(HasSuspects has_suspects) {
  if (!is_wanted_.exchange(false)) return std::nullopt;
  if (const int64_t device = failed_device_.exchange(-1); device >= 0)
    return Due{Occasion::kFailure, device, limit_bytes_, free_bytes_};
  return has_suspects() ? std::optional(Due{Occasion::kGrowth}) : std::nullopt;
}

double SearchSchedule::grant_seconds(Occasion occasion, bool is_in_set_up, HasSuspects has_suspects) {
  // What grew in the job's last call of a model has had no next call to be searched at.
  if (occasion == Occasion::kExit && (is_in_set_up || !has_suspects())) return 0;
  const double earned = kShareOfTime * static_cast<double>(monotonic_ns() - began_ns_) / 1e9;
  const bool is_failure = occasion == Occasion::kFailure;
  // Building a model or a data set looks like growth, and must not use up the time for a real leak.
  const double allowance = is_failure ? std::max(allowance_.load(), kFailuresAllowanceSeconds)
                                      : allowance_ + (is_in_set_up ? 0 : spent_in_set_up_.load());
  const double left = std::max(allowance, earned) - (is_failure ? spent_at_failures_ : spent_);
  const bool is_enough = left >= kLeastSeconds;
  // A site that has doubled would otherwise ask again at each allocation.
  if (!is_failure)
    resumes_ns_ =
        is_enough ? 0 : began_ns_ + static_cast<int64_t>((spent_ + kLeastSeconds) / kShareOfTime * 1e9);
  return is_enough ? left : 0;
}

}  // namespace gpumemtrace::recorder
