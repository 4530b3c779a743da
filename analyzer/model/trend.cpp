#include "analyzer/model/trend.h"

#include <cmath>
#include <ranges>

#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using Windows = std::span<const trace::LoopWindow>;

struct Point {
  double iteration, bytes;
};

// Its points rise in both coordinates.
struct Rise {
  std::vector<Point> points;
  double rate = 0, gap = 1;  // between two rises, in iterations
  int64_t start_ns = 0, rises = 0, blocks = 0;

  double bytes_at(double iteration) const {
    const auto next = std::ranges::upper_bound(points, iteration, {}, &Point::iteration);
    if (next == points.begin() || next == points.end())
      return (next == points.end() ? points.back() : *next).bytes;
    const Point& last = *(next - 1);
    return std::lerp(last.bytes, next->bytes,
                     (iteration - last.iteration) / (next->iteration - last.iteration));
  }
  double bytes() const { return points.back().bytes - points.front().bytes; }
};

double real(int64_t number) { return static_cast<double>(number); }

Windows begun_by(Windows windows, int64_t time_ns) {
  return {windows.begin(), std::ranges::upper_bound(windows, time_ns, {}, &trace::LoopWindow::start_ns)};
}

using Steps = std::span<const trace::LoopWindow* const>;

double rate_between(const trace::LoopWindow* low, const trace::LoopWindow* high) {
  return real(high->least_bytes - low->least_bytes) /
         std::max(1.0, real(high->first_iteration - low->first_iteration));
}

// The step that lies furthest below the straight line through them all, or with a `side` of -1 above it.
size_t knee_of(Steps steps, double side) {
  const double rate = rate_between(steps.front(), steps.back());
  const auto depth = [&](const trace::LoopWindow* step) {
    return side * (rate * real(step->first_iteration) - real(step->least_bytes));
  };
  return std::ranges::max_element(steps, {}, depth) - steps.begin();
}

// Without a quiet start, the jumps of a warm-up, or the creeping of a buffer that is full. The first step is
// the level that the rise starts from.
Steps main_rise(Steps steps) {
  const auto is_far_less = [](double rate, double other) {
    return rate * real(kStoppedSlope.denominator) < other * real(kStoppedSlope.numerator);
  };
  const size_t bend = 1 + knee_of(steps.subspan(1), -1);
  if (bend > 1 && steps[bend] != steps.back() &&
      is_far_less(rate_between(steps[bend], steps.back()), rate_between(steps[1], steps[bend]))) {
    const bool goes_on = steps.back()->least_blocks - steps[bend]->least_blocks >= kFewestIterations;
    const bool is_warm_up = steps[bend]->least_blocks - steps[0]->least_blocks < kFewestIterations;
    steps = goes_on && is_warm_up ? steps.subspan(bend - 1) : steps.first(bend + 1);
  }
  const size_t start = 1 + knee_of(steps.subspan(1), 1);
  const bool was_quiet =
      start > 1 && steps[start] != steps.back() &&
      is_far_less(rate_between(steps[1], steps[start]), rate_between(steps[start], steps.back()));
  return was_quiet ? steps.subspan(start - 1) : steps;
}

// The first rise is left out of the rate: a first call often takes something once.
std::optional<Rise> rise_of_floor(Windows windows, const trace::SiteLoop& summary) {
  std::vector<const trace::LoopWindow*> floors;  // the first window of each, from the last backwards
  for (const trace::LoopWindow& window : std::views::reverse(windows)) {
    if (floors.empty() || window.least_bytes < floors.back()->least_bytes) floors.push_back(&window);
    if (window.least_bytes == floors.back()->least_bytes && &window + 1 == floors.back())
      floors.back() = &window;
  }
  if (std::ssize(floors) < kFewestRepeats) return std::nullopt;
  std::ranges::reverse(floors);
  const Steps steps = main_rise(floors);
  const trace::LoopWindow &base = *steps[0], &second = *steps[1], &top = *steps.back(),
                          &last = windows.back();
  Rise rise{.rate = rate_between(&second, &top),
            .start_ns = (&second - 1)->start_ns,
            .rises = std::ssize(steps) - 1,
            .blocks = top.least_blocks - second.least_blocks + (second.least_blocks > base.least_blocks)};
  // A window can hide several rises, each of which left a block.
  int64_t merged = 0;
  for (const trace::LoopWindow& window : Windows(&base, &top))
    merged += window.greatest_bytes > window.least_bytes ? window.samples : 1;
  rise.rises = std::max(rise.rises, std::min({merged, rise.blocks, summary.rises}));
  const double start =
      std::max(real(base.first_iteration),
               real(second.first_iteration) - real(second.least_bytes - base.least_bytes) / rise.rate);
  rise.points = {{start, real(second.least_bytes) - rise.rate * (real(second.first_iteration) - start)}};
  for (const trace::LoopWindow* step : steps.subspan(1))
    rise.points.push_back({real(step->first_iteration), real(step->least_bytes)});
  const bool is_merged = &top == &last && last.greatest_bytes > last.least_bytes;
  if (is_merged && last.samples > 1) {
    const double more = rise.rate * real(last.last_iteration - last.first_iteration);
    rise.points.push_back(
        {real(last.last_iteration), std::min(real(last.greatest_bytes), real(top.least_bytes) + more)});
  }
  rise.gap =
      std::max(1.0, (rise.points.back().iteration - start) / real(std::max(rise.rises, summary.rises)));
  return rise;
}

// The recorder's own count of the latest run of rises, which no merging of windows blurs.
std::optional<Rise> rise_of_climb(const LoopHistory& history) {
  const auto& climb = history.summary.climb;
  const double length = real(history.windows.back().last_iteration - climb.iteration),
               bytes = real(history.summary.last_bytes - climb.bytes);
  if (climb.rises < kFewestRepeats - 1 || length <= 0 || bytes <= 0) return std::nullopt;
  // Where the windows can show it and do not, it is the highest of sizes that vary.
  if (std::ranges::count_if(history.windows, [&](const auto& window) {
        return window.first_iteration >= climb.iteration;
      }) > 2 * kFewestIterations)
    return std::nullopt;
  return Rise{{{real(climb.iteration), real(climb.bytes)},
               {real(climb.iteration) + length, real(climb.bytes) + bytes}},
              bytes / length,
              std::max(1.0, length / real(climb.rises)),
              climb.start_ns,
              climb.rises,
              history.summary.last_blocks - climb.blocks};
}

// By quarters, as shares of what even growth would add to each. Growth may speed up.
Slope slope_of(const Rise& rise, double end) {
  const double start = rise.points.front().iteration, quarter = (end - start) / 4;
  const auto adds = [&](int part, Fraction share) {
    const double added = rise.bytes_at(start + (part + 1) * quarter) - rise.bytes_at(start + part * quarter);
    return added * real(share.denominator) >= rise.bytes() / 4 * real(share.numerator);
  };
  if (!adds(3, kStoppedSlope)) return Slope::kStopped;
  if (!adds(3, kEvenSlope)) return Slope::kSlowing;
  return adds(0, kStoppedSlope) && adds(1, kEvenSlope) && adds(2, kEvenSlope) ? Slope::kEven : Slope::kUneven;
}

// `last` is the iteration of the site's last sample, and `end` the loop's last.
Trend measure(Rise rise, Windows windows, double last, double end) {
  const Point start = rise.points.front(), top = rise.points.back();
  // What the site allocated after its last sample is one more rise.
  if (last - top.iteration < rise.gap)
    rise.points.push_back({top.iteration + rise.gap, top.bytes + rise.rate * rise.gap});
  const double stop = rise.points.back().iteration;
  Trend trend{.first_iteration = std::llround(start.iteration),
              .start_ns = rise.start_ns,
              .bytes_per_iteration = rise.rate,
              .bytes = std::llround(rise.bytes()),
              .rises = rise.rises,
              .slope = slope_of(rise, std::max(stop, end + 1)),
              .is_regrown = 2 * rise.blocks <= rise.rises};
  // A line that keeps something only now and then has grown through the iterations since then too.
  const bool lasts = rise.gap > 1 && trend.slope != Slope::kStopped;
  trend.iterations = std::llround(lasts ? end + 1 : std::min(stop, end + 1)) - trend.first_iteration;
  trend.is_one_round = std::ranges::any_of(windows, [&](const trace::LoopWindow& window) {
    return window.last_iteration < trend.first_iteration &&
           real(window.greatest_bytes) - start.bytes >= real(kEarlierRound.of(trend.bytes));
  });
  return trend;
}

// The round that rose highest, if it was given back. The job may have ended early in the next.
std::optional<Trend> highest_round(const LoopHistory& history) {
  const auto top = std::ranges::max_element(history.windows, {}, &trace::LoopWindow::least_bytes);
  if (history.summary.last_bytes >= kMost.of(top->least_bytes)) return std::nullopt;
  const Windows round(history.windows.begin(), top + 1);
  const auto rise = rise_of_floor(round, history.summary);
  if (!rise) return std::nullopt;
  Trend trend = measure(*rise, round, real(top->last_iteration), real(top->last_iteration));
  trend.is_one_round = true;
  return trend.rises >= kFewestIterations && !trend.is_regrown && trend.iterations > 0 ? std::optional(trend)
                                                                                       : std::nullopt;
}

std::optional<Trend> find_trend(const LoopHistory& history, int64_t time_ns, int64_t end) {
  const Windows windows = begun_by(history.windows, time_ns);
  if (windows.empty()) return std::nullopt;
  const auto measured = [&](const std::optional<Rise>& rise, Windows part,
                            int64_t until) -> std::optional<Trend> {
    if (!rise) return std::nullopt;
    const Trend trend = measure(*rise, windows, real(part.back().last_iteration), real(until));
    // Sizes that vary at random make a few rises by chance. Rounding to 2 MiB hides half of the real ones.
    const auto since = std::ranges::count_if(
        part, [&](const auto& one) { return one.last_iteration > trend.first_iteration; });
    const bool is_chance =
        trend.is_regrown && (trend.rises < kFewestIterations || trend.rises < kMost.of(since));
    return is_chance || trend.iterations <= 0 ? std::nullopt : std::optional(trend);
  };
  const bool is_whole = windows.size() == history.windows.size();
  const auto floor = measured(rise_of_floor(windows, history.summary), windows, end);
  const auto& climb = history.summary.climb;
  // What the last of many rounds has built up would have been given back like the others'.
  if (is_whole && climb.iteration > kLastOfManyRounds.of(end) && !begun_by(windows, climb.start_ns).empty()) {
    const Windows earlier = begun_by(windows, climb.start_ns);
    const auto trend =
        measured(rise_of_floor(earlier, history.summary), earlier, earlier.back().last_iteration);
    if (trend && trend->slope == Slope::kEven && trend->rises >= kFewestIterations && !trend->is_one_round &&
        (!floor ||
         real(kFasterRise.of(std::llround(trend->bytes_per_iteration))) < floor->bytes_per_iteration))
      return trend;
  }
  const auto latest = is_whole ? measured(rise_of_climb(history), windows, end) : std::nullopt;
  // The windows are too coarse to show a short round, or a rise that began late.
  if (!floor || !latest) return floor ? floor : latest;
  const bool is_coarse =
      floor->is_one_round || (floor->rises < kFewestIterations && floor->slope != Slope::kStopped);
  return is_coarse && latest->bytes >= kMost.of(floor->bytes) ? latest : floor;
}

}  // namespace

std::optional<Trend> trend_of(const trace::Trace& trace, const LoopHistory& history, int64_t time_ns) {
  const bool is_end = time_ns >= trace.process.duration_ns;
  auto trend =
      find_trend(history, time_ns, is_end ? history.loop.iterations : iteration_at(trace, history, time_ns));
  if (const auto highest = is_end ? highest_round(history) : std::nullopt;
      highest && (!trend || (trend->is_one_round && trend->bytes < kMost.of(highest->bytes))))
    trend = highest;
  if (!trend) return std::nullopt;
  const double scale = history.iterations_per_hit;
  trend->bytes_per_iteration /= scale;
  trend->iterations = std::max<int64_t>(1, std::llround(real(trend->iterations) * scale));
  trend->rises = std::min(trend->rises, trend->iterations);
  if (history.slows_down && trend->slope == Slope::kEven) trend->slope = Slope::kSlowing;
  return trend;
}

}  // namespace gpumemtrace::analyzer
