#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "analyzer/fit/search.h"
#include "tests/unit/catch.h"

using namespace gpumemtrace::analyzer;

namespace {

constexpr double kCardBytes = 24e9;
constexpr int kSearchedJobs = 1000;

enum class PeakShape { kLinear, kQuadratic, kFlatAtFirst, kStepped };

using MadeUpJob = std::function<Usage(const Probe&)>;

// The standard fixes the generator's numbers, but not a distribution's.
double drawn_between(std::mt19937& random, double least, double greatest) {
  return least + (greatest - least) * static_cast<double>(random()) / 0x1p32;
}

// It fills the card anywhere from below the range to beyond it. Gaps add up to `noise` of what the value
// takes.
MadeUpJob made_up_job(std::mt19937& random, PeakShape shape, Range range, double noise) {
  const double full_at =
      std::exp(drawn_between(random, std::log(0.9), std::log(1.2 * static_cast<double>(range.high))));
  const double fixed = drawn_between(random, 0.02, 0.85) * kCardBytes;
  const double square = shape == PeakShape::kQuadratic ? drawn_between(random, 0.2, 1) : 0;
  const double floor = shape == PeakShape::kFlatAtFirst ? drawn_between(random, fixed, 0.97 * kCardBytes) : 0;
  const int64_t padding = shape == PeakShape::kStepped ? 2 << random() % 3 : 1;
  return [=, seed = random()](const Probe& probe) {
    const int64_t padded = (probe.value + padding - 1) / padding * padding;
    const double part = static_cast<double>(padded) / full_at;
    const double varying = (kCardBytes - fixed) * ((1 - square) * part + square * part * part);
    const double tensors = std::max(floor, fixed + varying);
    std::mt19937 gaps(seed + padded);
    return Usage{std::llround(tensors),
                 std::llround(kCardBytes - tensors - drawn_between(gaps, 0, noise) * varying)};
  };
}

// Checks that the answer rests on runs on the card, and returns how many runs it took.
size_t runs_to_settle(Range range, const MadeUpJob& job, bool knows_shortfall) {
  std::vector<Reading> readings;
  int64_t fits = range.low - 1, fails = range.high + 1;
  while (const auto probe = next_probe(range, readings)) {
    REQUIRE((probe->value > fits && probe->value < fails && readings.size() < 200));
    const Usage usage = job(*probe);
    const bool has_ended = usage.spare_bytes >= 0 || !probe->has_limit;
    readings.push_back({*probe, has_ended ? std::optional(usage) : std::nullopt});
    if (!has_ended && knows_shortfall) readings.back().shortfall_bytes = -usage.spare_bytes;
    if (probe->has_limit) (has_ended ? fits : fails) = probe->value;
  }
  REQUIRE(fails == fits + 1);
  return readings.size();
}

}  // namespace

TEST_CASE("the largest of 256 values is found in few runs") {
  struct Case {
    PeakShape shape;
    double noise;
    int most_over_eight;  // of a thousand
  };
  using enum PeakShape;
  const Case cases[] = {{kLinear, 0, 0},        {kLinear, 0.01, 0},       {kLinear, 0.03, 10},
                        {kQuadratic, 0.02, 10}, {kFlatAtFirst, 0.02, 60}, {kStepped, 0.02, 60}};
  for (const auto& [shape, noise, most_over_eight] : cases) {
    std::mt19937 random(22);
    size_t all = 0;
    int over_eight = 0;
    for (int job = 0; job < kSearchedJobs; ++job) {
      const size_t runs = runs_to_settle({1, 256}, made_up_job(random, shape, {1, 256}, noise), job % 2);
      all += runs;
      over_eight += runs > 8;
    }
    INFO("shape " << static_cast<int>(shape) << ", noise " << noise << ": " << all << " runs");
    CHECK(all <= size_t{6} * kSearchedJobs);
    CHECK(over_eight <= most_over_eight);
  }
}

TEST_CASE("a straight peak takes no more runs in a longer range") {
  std::mt19937 random(23);
  for (int job = 0; job < kSearchedJobs; ++job) {
    const Range range{static_cast<int64_t>(random() % 129), 131072};
    CHECK(runs_to_settle(range, made_up_job(random, PeakShape::kLinear, range, 0), job % 2) <= 8);
  }
}

TEST_CASE("a failure's shortfall corrects a curve that left too little for the gaps") {
  constexpr int64_t kEach = 40 << 20;
  const size_t runs = runs_to_settle(
      {1, 1024},
      [](const Probe& probe) {
        const int64_t gaps = probe.has_limit && probe.value > 300 ? 11 * kEach : 0;
        return Usage{(30 + probe.value) * kEach, (355 - probe.value) * kEach - gaps};
      },
      true);
  CHECK(runs <= 6);
}

TEST_CASE("readings that mean nothing cost a bounded number of runs") {
  std::mt19937 random(24);
  for (int job = 0; job < kSearchedJobs; ++job) {
    const int64_t low = static_cast<int64_t>(random() % 3),
                  high = job % 10 ? low + static_cast<int64_t>(random() % 300) : 1'000'000'000'000;
    const auto largest = static_cast<int64_t>(drawn_between(random, 0, 1.1 * static_cast<double>(high)));
    const size_t runs = runs_to_settle(
        {low, high},
        [&](const Probe& probe) {
          const auto bytes = [&] { return job % 3 ? static_cast<int64_t>(random() % 1000) : 0; };
          return Usage{bytes(), probe.value <= largest ? bytes() : -1 - bytes()};
        },
        job % 2);
    CHECK(static_cast<double>(runs) <= 10 + 4 * std::log2(high - low + 1));
  }
}
