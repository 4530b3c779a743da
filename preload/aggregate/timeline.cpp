#include "preload/aggregate/timeline.h"

#include <algorithm>
#include <utility>

#include "preload/aggregate/fast_paths.h"

namespace gpumemtrace::aggregate {

void Timeline::record(int64_t time_ns, int64_t live_bytes) {
  // Threads read the clock before they take their place in the queue.
  if (!windows_.empty()) [[likely]]
    time_ns = std::max(time_ns, windows_.back().end_ns);
  const Window next{1, time_ns, time_ns, live_bytes, live_bytes, live_bytes};
  has_changed_ = true;
  if (extend(next, time_ns)) [[likely]]
    return;
  windows_.push_back(next);
  if (windows_.size() > max_windows_) coarsen(time_ns);
}

void Timeline::limit_to(size_t windows) {
  max_windows_ = windows;
  if (windows_.size() > max_windows_) coarsen(windows_.back().end_ns);
}

// Returns whether the open window had room for it.
bool Timeline::extend(const Window& next, int64_t now_ns) {
  if (windows_.empty()) [[unlikely]]
    return false;
  // Time alone leaves at most twice this many windows, so coarsening always ends.
  const auto least_windows = static_cast<int64_t>(max_windows_ / 4);
  Window& open = windows_.back();
  if (open.changes + next.changes > max_changes_ ||
      exceeds_share(next.end_ns - open.start_ns, now_ns, least_windows))
    return false;
  open.changes += next.changes;
  open.end_ns = next.end_ns;
  open.least = std::min(open.least, next.least);
  open.greatest = std::max(open.greatest, next.greatest);
  open.last = next.last;
  return true;
}

void Timeline::coarsen(int64_t now_ns) {
  has_changed_ = true;
  last_written_ = 0;
  while (true) {
    for (const Window& window : std::exchange(windows_, {})) {
      if (!extend(window, now_ns)) windows_.push_back(window);
    }
    if (windows_.size() <= max_windows_ * 3 / 4) return;
    max_changes_ *= 2;
  }
}

void Timeline::take_changes(int device, trace::Layer layer, std::vector<trace::TimelineWindow>& out) {
  if (!std::exchange(has_changed_, false)) return;
  for (size_t position = std::exchange(last_written_, windows_.size() - 1); position < windows_.size();
       ++position) {
    const Window& window = windows_[position];
    out.push_back({device, layer, static_cast<int64_t>(position), window.start_ns, window.end_ns,
                   window.least, window.greatest, window.last});
  }
}

}  // namespace gpumemtrace::aggregate
