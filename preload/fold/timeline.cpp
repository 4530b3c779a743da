#include "preload/fold/timeline.h"

#include <algorithm>
#include <utility>

#include "preload/fold/fast_paths.h"

namespace gpumemtrace::fold {

void Timeline::record(int64_t time_ns, int64_t live_bytes) {
  // Threads read the clock before they take their place in the queue.
  if (!windows_.empty()) time_ns = std::max(time_ns, windows_.back().end_ns);
  append({1, time_ns, time_ns, live_bytes, live_bytes, live_bytes}, time_ns);
  if (windows_.size() > max_windows_) coarsen(time_ns);
}

void Timeline::limit_to(size_t windows) {
  max_windows_ = windows;
  if (windows_.size() > max_windows_) coarsen(windows_.back().end_ns);
}

void Timeline::append(const Window& next, int64_t now_ns) {
  // Time alone leaves at most twice this many windows, so coarsening always ends.
  const auto least_windows = static_cast<int64_t>(max_windows_ / 4);
  Window* open = windows_.empty() ? nullptr : &windows_.back();
  if (open && open->changes + next.changes <= max_changes_ &&
      !exceeds_share(next.end_ns - open->start_ns, now_ns, least_windows)) {
    *open = {open->changes + next.changes,
             open->start_ns,
             next.end_ns,
             std::min(open->least, next.least),
             std::max(open->greatest, next.greatest),
             next.last};
  } else {
    windows_.push_back(next);
  }
  first_unwritten_ = std::min(first_unwritten_, windows_.size() - 1);
}

void Timeline::coarsen(int64_t now_ns) {
  while (true) {
    for (const Window& window : std::exchange(windows_, {})) append(window, now_ns);
    if (windows_.size() <= max_windows_ * 3 / 4) return;
    max_changes_ *= 2;
  }
}

void Timeline::take_changes(int device, trace::Layer layer, std::vector<trace::TimelineWindow>& out) {
  for (; first_unwritten_ < windows_.size(); ++first_unwritten_) {
    const Window& window = windows_[first_unwritten_];
    out.push_back({device, layer, static_cast<int64_t>(first_unwritten_), window.start_ns, window.end_ns,
                   window.least, window.greatest, window.last});
  }
}

}  // namespace gpumemtrace::fold
