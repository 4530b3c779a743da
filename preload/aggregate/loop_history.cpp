#include "preload/aggregate/loop_history.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

// With the other limits, these keep a trace within what a reader takes in.
constexpr size_t kMostHistories = 1 << 17, kMostWindows = 300'000, kFewestWindowsEach = 2;

// The iteration in which the process made that allocation, as far as an even pace tells.
int64_t iteration_at(const OpenLoop& open, int64_t allocation, int64_t allocations) {
  const trace::Loop& loop = *open.row;
  if (allocation > open.previous_began) return loop.iterations - 1;
  const double share = static_cast<double>(allocation - loop.first_allocation) /
                       static_cast<double>(std::max<int64_t>(1, allocations - loop.first_allocation));
  return 1 + std::llround(std::clamp(share, 0.0, 1.0) * static_cast<double>(loop.iterations - 1));
}

}  // namespace

// A level that does not change takes one window however long it lasts, so late growth has an exact start.
void LoopHistory::append(const trace::LoopWindow& next) {
  const auto is_level = [&](const trace::LoopWindow& window) {
    return window.least_bytes == next.least_bytes && window.greatest_bytes == next.least_bytes;
  };
  if (!windows_.empty() && (windows_.back().samples + next.samples <= samples_per_window_ ||
                            (is_level(windows_.back()) && is_level(next)))) {
    trace::LoopWindow& open = windows_.back();
    open.samples += next.samples;
    open.last_iteration = next.last_iteration;
    open.least_bytes = std::min(open.least_bytes, next.least_bytes);
    open.least_blocks = std::min(open.least_blocks, next.least_blocks);
    open.greatest_bytes = std::max(open.greatest_bytes, next.greatest_bytes);
  } else {
    windows_.push_back(next);
    windows_.back().position = std::ssize(windows_) - 1;
  }
  first_unwritten_ = std::min(first_unwritten_, windows_.size() - 1);
}

void LoopHistory::record(const Sample& sample, bool is_new_run, LoopWindowLimits& limits) {
  trace::SiteLoop& row = row_;
  const bool rises = !windows_.empty() && sample.bytes > row.last_bytes;
  samples_in_run_ = is_new_run ? 1 : samples_in_run_ + 1;
  // The first rise of a run may only be a result that stays until the next replaces it.
  if (samples_in_run_ > 2) row.bytes_gained_in_runs += sample.bytes - row.last_bytes;
  row.rises += rises;
  if (windows_.empty() || sample.bytes - row.climb.bytes <= (top_bytes_ - row.climb.bytes) / 2) {
    row.climb = {sample.iteration, sample.time_ns, sample.bytes, sample.blocks};
    top_bytes_ = sample.bytes;
  } else if (sample.bytes > top_bytes_) {
    top_bytes_ = sample.bytes;
    ++row.climb.rises;
    row.released_at = 0;
  }
  row.last_bytes = sample.bytes;
  row.last_blocks = sample.blocks;
  changed_ = true;

  limits.in_use -= windows_.size();
  append({row.site, row.loop, 0, 1, sample.iteration, sample.iteration, sample.time_ns, sample.bytes,
          sample.blocks, sample.bytes});
  while (windows_.size() > limits.each) {
    samples_per_window_ *= 2;
    for (const trace::LoopWindow& window : std::exchange(windows_, {})) append(window);
  }
  limits.in_use += windows_.size();
  while (limits.in_use > kMostWindows && limits.each * limits.histories > kMostWindows &&
         limits.each > kFewestWindowsEach)
    limits.each /= 2;
}

void LoopHistory::note_release(int64_t live_bytes, int64_t allocations, bool in_backward) {
  if (row_.released_at || row_.climb.rises < 2 ||
      live_bytes - row_.climb.bytes > (top_bytes_ - row_.climb.bytes) / 2)
    return;
  row_.released_at = allocations;
  row_.released_by_backward = in_backward;
  changed_ = true;
}

void LoopHistory::take_changes(trace::Rows& out) {
  if (row_.rises < 2 || !std::exchange(changed_, false)) return;
  out.site_loops.push_back(row_);
  for (; first_unwritten_ < windows_.size(); ++first_unwritten_)
    out.loop_windows.push_back(windows_[first_unwritten_]);
}

void LoopHistories::note_late_release(const trace::Site& site, std::span<const OpenLoop> loops,
                                      int64_t bytes) {
  const auto iterated = std::ranges::find_if(
      loops, [&](const OpenLoop& open) { return open.row && open.iteration_began >= site.last_allocation; });
  if (iterated == loops.end() || iterated->run_began >= site.last_allocation) return;
  if (freed_.iteration_began != iterated->iteration_began) freed_ = {iterated->iteration_began};
  freed_.bytes += bytes;
  ++freed_.blocks;
}

int64_t LoopHistories::record(const trace::Site& site, std::span<const OpenLoop> loops, Sample left_over,
                              int64_t allocations, LoopWindowLimits& limits) {
  const int64_t previous_ns = std::exchange(last_ns_, left_over.time_ns);
  if (site.allocations == 0 || (left_over.bytes == 0 && freed_.bytes == 0 && histories_.empty())) [[likely]]
    return 0;
  const auto freed = std::exchange(freed_, {});
  bool is_outermost = true;
  int64_t kept = 0;
  for (const OpenLoop& open : loops) {
    if (!open.row || open.iteration_began < site.last_allocation) continue;
    Sample sample = left_over;
    sample.iteration = open.row->iterations;
    if (is_outermost && freed.iteration_began == open.iteration_began) {
      kept = sample.bytes += freed.bytes;
      sample.blocks += freed.blocks;
    }
    // Not a loop over layers or weights, in which every call builds something up.
    const bool does_work =
        open.row->model_calls > 0 || (open.previous_modules && open.row->repeats > open.row->iterations / 2);
    if (does_work) kept = std::max(kept, sample.bytes);
    auto history = std::ranges::find(histories_, open.row->id, &LoopHistory::loop);
    // Of the loops that have iterated, the inner ones have only begun again.
    if (std::exchange(is_outermost, false) && history == histories_.end() && sample.bytes > 0 &&
        site.last_allocation >= open.row->first_allocation && limits.histories < kMostHistories) {
      ++limits.histories;
      history = histories_.emplace(history, site.id, open.row->id);
      history->record({iteration_at(open, site.last_allocation, allocations), previous_ns}, true, limits);
    }
    if (history != histories_.end()) history->record(sample, open.run_began >= site.last_allocation, limits);
  }
  return kept;
}

}  // namespace gpumemtrace::aggregate
