// What one site had left over as the iterations of one loop began, in a bounded number of windows.
#pragma once
#include "preload/aggregate/loops.h"

namespace gpumemtrace::aggregate {

// What a site carried into an iteration. It is taken at its first allocation in that.
struct Sample {
  int64_t iteration = 0, time_ns = 0, bytes = 0, blocks = 0;
};

// Shared by all the histories of a process.
struct LoopWindowLimits {
  size_t each = 32, in_use = 0, histories = 0;
};

class LoopHistory {
 public:
  LoopHistory(int64_t site, int64_t loop) : row_{.site = site, .loop = loop} {}

  int64_t loop() const { return row_.loop; }
  void record(const Sample& sample, bool is_new_run, LoopWindowLimits& limits);
  // `allocations` is the process's count.
  void note_release(int64_t live_bytes, int64_t allocations, bool in_backward);
  // A step is no growth, so a history is written only once it has risen twice.
  void take_changes(trace::Rows& out);

 private:
  void append(const trace::LoopWindow& next);

  trace::SiteLoop row_;
  std::vector<trace::LoopWindow> windows_;
  int64_t samples_per_window_ = 1, samples_in_run_ = 0, top_bytes_ = 0;  // the top of the climb
  size_t first_unwritten_ = 0;
  bool changed_ = false;
};

// The histories of one site, in the loops in which it has left something over.
class LoopHistories {
 public:
  // `site` is as before the allocation, and `left_over` has no iteration yet. Returns what the site has kept
  // through a working loop, or 0.
  int64_t record(const trace::Site& site, std::span<const OpenLoop> loops, Sample left_over,
                 int64_t allocations, LoopWindowLimits& limits);
  // A block that is freed before the site's first allocation in an iteration was left over too, as where two
  // lines take turns to replace a value with a larger one. `loops` are those of the block's thread.
  void note_late_release(const trace::Site& site, std::span<const OpenLoop> loops, int64_t bytes);
  void note_release(int64_t live_bytes, int64_t allocations, bool in_backward) {
    for (LoopHistory& history : histories_) history.note_release(live_bytes, allocations, in_backward);
  }
  void take_changes(trace::Rows& out) {
    for (LoopHistory& history : histories_) history.take_changes(out);
  }

 private:
  std::vector<LoopHistory> histories_;
  int64_t last_ns_ = 0;
  struct {
    int64_t iteration_began = -1, bytes = 0, blocks = 0;
  } freed_;
};

}  // namespace gpumemtrace::aggregate
