// How long the job may be kept waiting for something that it could do without.
#pragma once
#include <atomic>

#include "preload/system/clock.h"

namespace gpumemtrace::monitor {

class Allowance {
 public:
  explicit Allowance(double seconds) : fixed_ns_(seconds * 1e9) {}

  // Whether less than `share` of it is spent.
  bool has_time(double share = 1) const {
    constexpr double kShareOfJobsTime = 0.002;
    return static_cast<double>(spent_ns_) <
           share * (fixed_ns_ + kShareOfJobsTime * static_cast<double>(monotonic_ns() - origin_ns_));
  }
  void spend_since(int64_t began_ns) { spent_ns_ += monotonic_ns() - began_ns; }

 private:
  const double fixed_ns_;
  const int64_t origin_ns_ = monotonic_ns();
  std::atomic<int64_t> spent_ns_{0};
};

}  // namespace gpumemtrace::monitor
