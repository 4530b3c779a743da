#include "analyzer/verdicts/trend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "analyzer/verdicts/iterations.h"

namespace gpumemtrace::analyzer {
namespace {

// Each quarter of the history must add at least this much of what even growth would. Growth may speed up.
constexpr std::array kLeastShareOfEvenGrowth{0.1, 0.4, 0.4, 0.4};
constexpr size_t kParts = kLeastShareOfEvenGrowth.size();

// For each window, the bytes that the site never went below again. Memory that is given back from time to
// time, and noise above a leak, leave no mark on it.
std::vector<int64_t> floors_of(History history) {
  std::vector<int64_t> floors(history.size());
  int64_t floor = INT64_MAX;
  for (size_t index = history.size(); index-- > 0;)
    floors[index] = floor = std::min(floor, history[index].least_bytes);
  return floors;
}

int64_t count_rises(const std::vector<int64_t>& floors) {
  int64_t rises = 0;
  for (size_t index = 1; index < floors.size(); ++index) rises += floors[index] > floors[index - 1];
  return rises;
}

bool rises_all_along(const std::vector<int64_t>& floors) {
  const size_t steps = floors.size() - 1;
  const double even_step = static_cast<double>(floors.back() - floors.front()) / static_cast<double>(steps);
  for (size_t part = 0; part < kParts; ++part) {
    const size_t from = steps * part / kParts, to = steps * (part + 1) / kParts;
    const double least = kLeastShareOfEvenGrowth[part] * even_step * static_cast<double>(to - from);
    if (static_cast<double>(floors[to] - floors[from]) < least) return false;
  }
  return true;
}

// A site can run for long before it leaks. But if it built up as much before and gave it back, this is only
// its latest round.
History without_quiet_start(History history) {
  const std::vector<int64_t> floors = floors_of(history);
  const size_t flat = std::ranges::upper_bound(floors, floors.front()) - floors.begin() - 1;
  const auto stayed_low = [&](const trace::SiteWindow& window) {
    return window.greatest_bytes - floors.front() < (floors.back() - floors.front()) / 4;
  };
  return std::ranges::all_of(history.first(flat), stayed_low) ? history.subspan(flat) : history;
}

// A first call often takes a workspace as well, which is no part of the rate.
bool begins_with_one_off(const std::vector<int64_t>& floors) {
  int64_t greatest_later_rise = 0;
  for (size_t index = 2; index < floors.size(); ++index) {
    greatest_later_rise = std::max(greatest_later_rise, floors[index] - floors[index - 1]);
  }
  return floors.size() > kFewestIterations + 1 && floors[1] - floors[0] > greatest_later_rise;
}

Trend measure(History history, History regular, bool is_regrown) {
  const std::vector<int64_t> floors = floors_of(regular);
  const trace::SiteWindow& last = history.back();
  const int64_t turns = sum_of(history, &trace::SiteWindow::turns);
  const int64_t measured = sum_of(regular, &trace::SiteWindow::turns) - last.turns;
  const double slope = static_cast<double>(floors.back() - floors.front()) / static_cast<double>(measured);
  const double bytes = std::min(slope * static_cast<double>(turns), static_cast<double>(last.last_bytes));
  return {history, turns, slope, std::llround(bytes), is_regrown};
}

}  // namespace

std::optional<Trend> find_trend(History history) {
  // Most sites end as low as they have ever been.
  const auto is_lower = [&](const auto& window) { return window.least_bytes < history.back().least_bytes; };
  if (std::ranges::none_of(history, is_lower)) return std::nullopt;
  history = without_quiet_start(history);
  const History regular = history.subspan(begins_with_one_off(floors_of(history)) ? 1 : 0);
  const std::vector<int64_t> floors = floors_of(regular);
  const int64_t rises = count_rises(floors);
  if (rises < kFewestIterations || !rises_all_along(floors)) return std::nullopt;

  // Sizes that vary at random make a few rises by chance. Rounding to 2 MiB hides half of the real ones.
  const trace::SiteWindow& last = history.back();
  const bool is_regrown = last.last_blocks - history.front().last_blocks < rises / 2;
  if (is_regrown && rises < std::ssize(regular) / 2) return std::nullopt;
  return measure(history, regular, is_regrown);
}

std::optional<Trend> find_last_climb(History history) {
  if (history.empty()) return std::nullopt;
  // Looking back, the climb begins where the site last held more than it went on to keep.
  size_t first = history.size() - 1;
  while (first > 0 && history[first - 1].least_bytes <= history[first].least_bytes) --first;
  while (first + 1 < history.size() && history[first].least_bytes == history[first + 1].least_bytes) ++first;
  const History climb = history.subspan(first);
  const int64_t rises = count_rises(floors_of(climb));
  if (rises < kFewestRounds - 1 || rises < std::ssize(climb) / 8) return std::nullopt;
  const bool is_regrown = climb.back().last_blocks - climb.front().last_blocks < (rises + 1) / 2;
  if (is_regrown && rises < kFewestIterations) return std::nullopt;
  return measure(climb, climb, is_regrown);
}

std::optional<Trend> trend_of(const trace::Climb& climb, History history) {
  if (history.empty() || climb.rises < kFewestRounds - 1 || climb.rises < climb.iterations / 8 ||
      climb.turns < 2)
    return std::nullopt;
  const trace::SiteWindow& last = history.back();
  const bool is_regrown = last.last_blocks - climb.start_blocks < (climb.rises + 1) / 2;
  if (is_regrown && climb.rises < kFewestIterations) return std::nullopt;
  // The last iteration's own turns come after the last sample.
  const auto samples = static_cast<double>(climb.iterations > 1 ? climb.iterations : climb.turns);
  const double bytes = static_cast<double>(climb.end_bytes - climb.start_bytes) * samples / (samples - 1);
  const size_t earlier = std::min(until(history, climb.start_ns - 1).size(), history.size() - 1);
  return Trend{history.subspan(earlier), climb.turns, bytes / static_cast<double>(climb.turns),
               std::min<int64_t>(std::llround(bytes), last.last_bytes), is_regrown};
}

}  // namespace gpumemtrace::analyzer
