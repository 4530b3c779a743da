#include "preload/aggregate/site_history.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

void SiteHistory::record(const trace::Site& site, const Allocation& allocation) {
  const bool is_new_iteration = std::exchange(iteration_, allocation.iteration) != allocation.iteration;
  const bool is_new_hit = is_new_iteration || !site.in_operation;
  const int64_t before = without_workspaces(site.live_bytes - allocation.bytes),
                live = before + allocation.bytes;
  if (is_new_hit) note_kept(before);
  iterations_ += is_new_iteration;
  // A bare loop has no iterations but the site's own hits.
  if (is_new_iteration || (is_new_hit && iterations_ == 1)) follow_climb(site, before, allocation.time_ns);
  for (trace::Climb* climb : {&climb_, &last_sample_}) {
    climb->hits += is_new_hit;
    climb->iterations += is_new_iteration;
  }
  if (is_new_hit && !windows_.empty() && windows_.back().hits == hits_per_window_ &&
      windows_.size() >= max_windows())
    merge_pairs();
  append({.site = site.id,
          .hits = is_new_hit,
          .iterations = is_new_iteration,
          .end_ns = allocation.time_ns,
          .least_bytes = before,
          .greatest_bytes = live,
          .last_bytes = live,
          .last_blocks = site.live_blocks(),
          .layer_bytes = allocation.layer_bytes});
}

bool SiteHistory::keep_to_limits() {
  const size_t before = windows_.size();
  while (windows_.size() > max_windows()) merge_pairs();
  return windows_.size() < before;
}

void SiteHistory::merge_pairs() {
  hits_per_window_ *= 2;
  limits_.in_use -= windows_.size();
  for (const trace::SiteWindow& window : std::exchange(windows_, {})) append(window);
}

void SiteHistory::leave_out_workspace(int64_t bytes) {
  if (windows_.back().last_bytes < bytes) return;
  workspace_bytes_ += bytes;
  ++workspaces_;
  windows_.back().last_bytes -= bytes;
  has_news_ = true;
  first_unwritten_ = std::min(first_unwritten_, windows_.size() - 1);
}

// A fall begins a new climb, and so does a rise after a long rest.
void SiteHistory::follow_climb(const trace::Site& site, int64_t left_over, int64_t time_ns) {
  constexpr int64_t kLongestRest = 16;
  const trace::Climb sample{time_ns, left_over, site.live_blocks() - 1, left_over};
  if (left_over < climb_.end_bytes || windows_.empty()) {
    climb_ = sample;
  } else if (left_over > climb_.end_bytes) {
    if (climb_.rises == 0 || flat_samples_ > kLongestRest) climb_ = last_sample_;
    climb_.end_bytes = left_over;
    ++climb_.rises;
  }
  flat_samples_ = left_over == last_sample_.end_bytes ? flat_samples_ + 1 : 0;
  last_sample_ = sample;
}

void SiteHistory::append(const trace::SiteWindow& next) {
  if (!windows_.empty() && windows_.back().hits + next.hits <= hits_per_window_) {
    trace::SiteWindow& open = windows_.back();
    has_news_ |= next.least_bytes < open.least_bytes || next.greatest_bytes > open.greatest_bytes;
    open.hits += next.hits;
    open.iterations += next.iterations;
    open.end_ns = next.end_ns;
    open.least_bytes = std::min(open.least_bytes, next.least_bytes);
    open.greatest_bytes = std::max(open.greatest_bytes, next.greatest_bytes);
    open.last_bytes = next.last_bytes;
    open.last_blocks = next.last_blocks;
    open.layer_bytes = std::max(open.layer_bytes, next.layer_bytes);
  } else {
    has_news_ = true;
    ++limits_.in_use;
    windows_.push_back(next);
    windows_.back().position = std::ssize(windows_) - 1;
  }
  first_unwritten_ = std::min(first_unwritten_, static_cast<size_t>(windows_.back().position));
}

void SiteHistory::take_changes(bool exact, std::vector<trace::SiteWindow>& out) {
  if (!std::exchange(has_news_, false) && !exact && !has_grown()) return;
  for (; first_unwritten_ < windows_.size(); ++first_unwritten_) out.push_back(windows_[first_unwritten_]);
}

}  // namespace gpumemtrace::aggregate
