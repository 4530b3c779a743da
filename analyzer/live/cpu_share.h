// Keeps one kind of work to a share of one core, so that a large job is shown less often and is not slowed.
#pragma once
#include <algorithm>
#include <chrono>
#include <ctime>

namespace gpumemtrace::analyzer::live {

class CpuShare {
 public:
  bool has_credit() {
    const auto now = std::chrono::steady_clock::now();
    credit_ = std::min(kMostCredit, credit_ + kShare * std::chrono::duration<double>(now - counted_).count());
    counted_ = now;
    return credit_ > 0;
  }

  void charge(const auto& work) {
    const clock_t before = clock();
    work();
    has_credit();
    credit_ -= static_cast<double>(clock() - before) / CLOCKS_PER_SEC;
  }

 private:
  static constexpr double kShare = 0.04, kMostCredit = 0.5;

  double credit_ = kMostCredit;  // seconds
  std::chrono::steady_clock::time_point counted_ = std::chrono::steady_clock::now();
};

}  // namespace gpumemtrace::analyzer::live
