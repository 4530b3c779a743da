#include "analyzer/fit/curve.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpumemtrace::analyzer {
namespace {

// Under this part of the steepest slope, the peak is not the value's doing: it is in the optimizer's step,
// say.
constexpr double kFlat = 0.05;
// Between values that differ by less than this part, a slope is mostly rounding.
constexpr double kApart = 0.1;
// Within this part of a reading, any curve is nearly straight.
constexpr double kNear = 0.15;

struct Point {
  double value, bytes;
};
using Points = std::vector<Point>;

double slope(Point one, Point other) { return (other.bytes - one.bytes) / (other.value - one.value); }

// The tensors that would fill the card, by the reading that came nearest to it.
double limit_of(const std::vector<Reading>& readings) {
  Usage nearest{0, INT64_MAX};
  for (const Reading& one : readings) {
    if (one.usage && std::abs(one.usage->spare_bytes) <= std::abs(nearest.spare_bytes)) nearest = *one.usage;
  }
  return std::max(1.0, static_cast<double>(nearest.tensor_bytes + nearest.spare_bytes));
}

// By value. None is at zero, so that each has a ratio to the others.
Points points_of(const std::vector<Reading>& readings) {
  std::map<int64_t, int64_t> peaks;
  for (const Reading& one : readings) {
    if (one.usage) peaks[one.value] = std::max<int64_t>(1, one.usage->tensor_bytes);
  }
  Points points;
  for (const auto& [value, bytes] : peaks)
    points.push_back({std::max(0.5, static_cast<double>(value)), static_cast<double>(bytes)});
  return points;
}

// The first that is apart from all those chosen, if there is one.
void choose_next(const Points& points, Points& chosen, double apart) {
  const auto next = std::ranges::find_if(points, [&](Point point) {
    return std::ranges::all_of(
        chosen, [&](Point other) { return std::abs(point.value - other.value) > apart * other.value; });
  });
  if (next != points.end()) chosen.push_back(*next);
}

// By a parabola through the three points that are nearest to the limit, or a line through two.
Crossing interpolate(Points points, double limit) {
  std::ranges::sort(points, {}, [&](Point point) { return std::abs(std::log(point.bytes / limit)); });
  Points chosen{points[0]};
  choose_next(points, chosen, kApart);
  chosen.size() == 1 ? choose_next(points, chosen, 0) : choose_next(points, chosen, kApart);
  const Point nearest = chosen[0], second = chosen[1];
  double rise = slope(nearest, second), bend = 0;
  if (chosen.size() == 3) bend = (slope(nearest, chosen[2]) - rise) / (chosen[2].value - second.value);
  if (bend < 0 || rise + bend * (nearest.value - second.value) <= 0) bend = 0;
  rise += bend * (nearest.value - second.value);
  const double room = limit - nearest.bytes;
  const double rise_there = std::sqrt(std::max(0.0, rise * rise + 4 * bend * room));
  const double distance = 2 * room / (rise + rise_there);
  const bool are_both_above = std::min(nearest.bytes, second.bytes) > limit;
  const bool is_sure = chosen.size() == 3 || are_both_above || std::abs(distance) <= kNear * nearest.value;
  return {nearest.value + distance, is_sure, std::max(rise_there, 1.0)};
}

}  // namespace

Crossing estimate_crossing(const std::vector<Reading>& readings) {
  const Points points = points_of(readings);
  const double limit = limit_of(readings);
  const auto in_proportion = [&](Point point) { return point.value * limit / point.bytes; };
  // Far enough for a slope, and near enough to fit.
  if (points.size() == 1) return {std::max(in_proportion(points[0]), 4 * points[0].value)};

  double steepest = 0;
  for (size_t at = 1; at < points.size(); ++at)
    steepest = std::max(steepest, slope(points[at - 1], points[at]));
  if (steepest == 0) return {HUGE_VAL};
  size_t last_flat = 0;
  while (slope(points[last_flat], points[last_flat + 1]) < kFlat * steepest) ++last_flat;

  Points rising;
  for (size_t at = last_flat ? last_flat + 1 : 0; at < points.size(); ++at) {
    // Of the values that are padded to one size, the last is the nearest to that size.
    while (!rising.empty() && rising.back().bytes >= points[at].bytes) rising.pop_back();
    rising.push_back(points[at]);
  }
  if (rising.size() > 1) return interpolate(rising, limit);
  if (rising[0].bytes <= points[last_flat].bytes) return {HUGE_VAL};
  // The crossing lies between these two, and a reading nearer to the second is more surely past the flat
  // part.
  const double on_chord = rising[0].value + (limit - rising[0].bytes) / slope(points[last_flat], rising[0]);
  return {(on_chord + 3 * in_proportion(rising[0])) / 4};
}

}  // namespace gpumemtrace::analyzer
