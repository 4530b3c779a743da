#include "preload/system/clock.h"

#include <thread>

#include "tests/unit/catch.h"

using namespace gpumemtrace;

TEST_CASE("the quick clock keeps to the system's, through work and sleep") {
  constexpr int64_t kCloseNs = 20'000, kWorstNs = 2'100'000;
  QuickClock clock;
  int64_t readings = 0, close = 0, worst_ns = 0;
  for (int round = 0; round < 20; ++round) {
    for (const int64_t end = monotonic_ns() + 3'000'000; monotonic_ns() < end; ++readings) {
      const int64_t before = monotonic_ns(), quick = clock.now_ns(), after = monotonic_ns();
      const int64_t error_ns = std::max(before - quick, quick - after);
      close += error_ns < kCloseNs;
      worst_ns = std::max(worst_ns, error_ns);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  CHECK(worst_ns < kWorstNs);
  // An interruption while it sets itself leaves it off for a moment.
  CHECK(close > readings * 3 / 4);
}
