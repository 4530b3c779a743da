#include "analyzer/fit/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyzer/fit/curve.h"

namespace gpumemtrace::analyzer {
namespace {

using Readings = std::vector<Reading>;

constexpr int64_t kMostWithoutLimit = 3;
// So few values are as soon tried on the card.
constexpr int64_t kFewValues = 3;
// A job that is run far beyond what fits can ask too much of the host.
constexpr int64_t kLongestLeap = 64;
// A curve that is right needs fewer runs than the first. After the second, every other run halves what is
// left.
constexpr size_t kUsualRuns = 6, kMostTrustedRuns = 8;
// Sizes are mostly padded to a multiple of this, if at all.
constexpr int64_t kPadding = 4;

// The value that most powers of two divide. If sizes are padded, a step ends there.
int64_t roundest(int64_t least, int64_t value) {
  while ((value & (value - 1)) >= least) value &= value - 1;
  return value;
}

int64_t within(double value, int64_t least, int64_t greatest) {
  return static_cast<int64_t>(std::clamp(value, static_cast<double>(least), static_cast<double>(greatest)));
}

// What the runs on the card leave open.
struct Bracket {
  int64_t fits, fails;
};

std::optional<Probe> probe_without_limit(const Readings& readings, Bracket open, Crossing crossing) {
  if (crossing.is_sure || readings.size() < 2) return std::nullopt;
  const int64_t highest = std::ranges::max(readings, {}, &Reading::value).value;
  int64_t value = within(crossing.value, open.fits + 1, std::min(open.fails - 1, kLongestLeap * highest));
  if (value - open.fits <= kFewValues) return std::nullopt;
  value = roundest(std::max(open.fits + 1, value - value / 5), value);
  const auto is_of_no_use = [&](const Reading& one) {
    return !one.has_limit && (!one.usage || one.value == value);
  };
  if (std::ranges::count(readings, false, &Reading::has_limit) == kMostWithoutLimit ||
      std::ranges::any_of(readings, is_of_no_use))
    return std::nullopt;
  return Probe{value, false};
}

// Doubles with each run of a series that has crept along, as gaps between tensors and padding make it do.
int64_t stride(const Readings& readings, bool fitted) {
  int64_t length = 1;
  const Reading* later = nullptr;
  for (auto one = readings.rbegin(); one != readings.rend(); later = &*one++) {
    if (!one->has_limit || one->usage.has_value() != fitted) break;
    if (later && std::abs(later->value - one->value) > 1 + one->value / 4) break;
    if (later) length *= 2;
  }
  return length;
}

bool may_be_padded(const Readings& readings) {
  const std::optional<Usage>&first = readings[0].usage, &second = readings[1].usage;
  return first && second && first->tensor_bytes == second->tensor_bytes;
}

// By their ratio, since what is open may span orders of magnitude.
int64_t halfway(const Readings& readings, Bracket open) {
  int64_t likely_fits = open.fits;
  for (const Reading& one : readings) {
    if (one.usage && one.usage->spare_bytes >= 0 && one.value < open.fails)
      likely_fits = std::max(likely_fits, one.value);
  }
  const double mean = std::sqrt(static_cast<double>(likely_fits + 1) * static_cast<double>(open.fails));
  return within(mean, open.fits + 1, open.fails - 1);
}

int64_t step_back(Bracket open, int64_t furthest) {
  return roundest(std::max(open.fits + 1, open.fails - furthest), open.fails - 1);
}

// For a value that has failed although the curve says that it fits.
double crossing_by_shortfall(const Readings& readings, int64_t value, double slope) {
  const auto is_failure = [&](const Reading& one) { return one.has_limit && one.value == value; };
  const int64_t shortfall = std::ranges::find_if(readings, is_failure)->shortfall_bytes;
  return static_cast<double>(value) - static_cast<double>(shortfall) / slope;
}

int64_t value_on_card(const Readings& readings, Bracket open, Crossing crossing, bool has_failed) {
  if (readings.size() > kMostTrustedRuns && readings.size() % 2)
    return std::min(std::midpoint(open.fits, open.fails), 2 * open.fits + 1);
  // The curve has missed, as it does over a step, and this may be the step's end.
  if (readings.size() >= kUsualRuns && readings.back().value == open.fits && open.fits % kPadding == 0)
    return open.fits + 1;
  if (has_failed && crossing.value >= static_cast<double>(open.fails)) {
    if (!crossing.is_sure) return halfway(readings, open);
    if (may_be_padded(readings)) return step_back(open, kPadding * stride(readings, false));
    crossing.value = crossing_by_shortfall(readings, open.fails, crossing.slope);
    // A shortfall can be a bad forecast, which a value that has fitted gives away.
    if (!readings.back().usage && crossing.value < static_cast<double>(open.fits)) crossing.value = HUGE_VAL;
    if (!readings.back().usage || crossing.value >= static_cast<double>(open.fits + 1))
      return within(crossing.value, open.fits + 1, step_back(open, stride(readings, false)));
    const double room =
        static_cast<double>(readings.back().usage.value_or(Usage{}).spare_bytes) / crossing.slope;
    if (room > kFewValues)
      return within(static_cast<double>(open.fits) + room, open.fits + 1,
                    std::midpoint(open.fits, open.fails));
  }
  const int64_t furthest = std::min(open.fits + stride(readings, true), open.fails - 1);
  return within(crossing.value, roundest(open.fits + 1, furthest), open.fails - 1);
}

}  // namespace

std::optional<Probe> next_probe(Range range, const Readings& readings) {
  if (readings.empty()) return Probe{range.low};
  Bracket open{range.low - 1, range.high + 1};
  for (const Reading& one : readings) {
    if (one.has_limit) (one.usage ? open.fits : open.fails) = one.value;
  }
  if (open.fails - open.fits == 1) return std::nullopt;
  const Crossing crossing = estimate_crossing(readings);
  if (const auto probe = probe_without_limit(readings, open, crossing)) return probe;
  return Probe{value_on_card(readings, open, crossing, open.fails <= range.high)};
}

}  // namespace gpumemtrace::analyzer
