// One layer's live bytes over time, in a bounded number of windows.
//
// A window is limited both in changes and in its share of the run, so that a short burst keeps its shape
// and a long pause stays flat. Merging keeps every least and greatest value, so no spike is lost.
#pragma once
#include <vector>

#include "preload/system/hot_path.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class Timeline {
 public:
  static constexpr size_t kMaxWindows = 1024;

  void record(int64_t time_ns, int64_t live_bytes);
  void limit_to(size_t windows);
  void take_changes(int device, trace::Layer layer, std::vector<trace::TimelineWindow>& out);

 private:
  struct Window {
    int64_t changes, start_ns, end_ns, least, greatest, last;
  };
  bool extend(const Window& next, int64_t now_ns);
  RARE void coarsen(int64_t now_ns);

  std::vector<Window> windows_;
  size_t max_windows_ = kMaxWindows;
  int64_t max_changes_ = 1;
  size_t last_written_ = 0;  // it may have been extended since
  bool has_changed_ = false;
};

}  // namespace gpumemtrace::aggregate
