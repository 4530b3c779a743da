#include "preload/fold/site_history.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::fold {

void SiteHistory::record_allocation(const trace::Site& site, int64_t bytes, int64_t time_ns) {
  if (windows_.size() == kMaxWindows && windows_.back().allocations == allocations_per_window_) {
    allocations_per_window_ *= 2;
    for (const trace::SiteWindow& window : std::exchange(windows_, {})) append(window);
  }
  append({.site = site.id,
          .allocations = 1,
          .end_ns = time_ns,
          .least_bytes = site.live_bytes - bytes,
          .greatest_bytes = site.live_bytes,
          .last_bytes = site.live_bytes,
          .last_blocks = site.live_blocks()});
}

void SiteHistory::append(trace::SiteWindow next) {
  if (!windows_.empty() && windows_.back().allocations < allocations_per_window_) {
    const trace::SiteWindow& open = windows_.back();
    next.allocations += open.allocations;
    next.least_bytes = std::min(next.least_bytes, open.least_bytes);
    next.greatest_bytes = std::max(next.greatest_bytes, open.greatest_bytes);
    windows_.pop_back();
  }
  next.position = std::ssize(windows_);
  first_unwritten_ = std::min(first_unwritten_, windows_.size());
  windows_.push_back(next);
}

void SiteHistory::take_changes(std::vector<trace::SiteWindow>& out) {
  for (; first_unwritten_ < windows_.size(); ++first_unwritten_) out.push_back(windows_[first_unwritten_]);
}

}  // namespace gpumemtrace::fold
