#include "preload/system/clock.h"

#include <thread>

#include "tests/unit/catch.h"

using namespace gpumemtrace;

TEST_CASE("the quick clock keeps to the system's, through work and sleep") {
  constexpr int64_t kWorstNs = 50'000;
  QuickClock clock;
  int64_t worst_ns = 0;
  for (int round = 0; round < 20; ++round) {
    for (const int64_t end = monotonic_ns() + 3'000'000; monotonic_ns() < end;) {
      const int64_t before = monotonic_ns(), quick = clock.now_ns(), after = monotonic_ns();
      worst_ns = std::max({worst_ns, before - quick, quick - after});
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
  CHECK(worst_ns < kWorstNs);
}
