// One site's live bytes, in a bounded number of windows of its own hits.
//
// Counting by the site and not by the clock keeps a short loop's shape in a week-long job, and gives the
// same rows on a fast machine as on a slow one.
#pragma once
#include <algorithm>
#include <vector>

#include "preload/system/hot_path.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

struct Allocation {
  int64_t bytes = 0, time_ns = 0;
  int64_t iteration = 0;    // equal for allocations of one iteration
  int64_t layer_bytes = 0;  // with this one
};

// How many windows a site may have, which all the sites of a process share.
struct WindowLimits {
  static constexpr size_t kMost = 32, kFewest = 4;
  // A site that has grown has more, since its verdict rests on them, unless it keeps too little.
  size_t steady = kMost, grown = kMost;
  int64_t least_kept_bytes = 0;
  size_t in_use = 0;
};

class SiteHistory {
 public:
  explicit SiteHistory(WindowLimits& limits) : limits_(limits) {}

  // `site` already includes the new block.
  void record(const trace::Site& site, const Allocation& allocation);

  void leave_out_workspace(int64_t bytes);
  void forget_workspace(int64_t bytes) {
    workspace_bytes_ -= std::min(bytes, workspace_bytes_);
    workspaces_ -= workspaces_ > 0;
  }
  int64_t workspaces() const { return workspaces_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }
  int64_t without_workspaces(int64_t bytes) const { return std::max<int64_t>(0, bytes - workspace_bytes_); }

  // The most that was left over when a hit began, and how many hits raised that.
  int64_t kept_bytes() const { return kept_bytes_; }
  int64_t rises() const { return rises_; }
  void note_kept(int64_t bytes) {
    rises_ += bytes > kept_bytes_;
    kept_bytes_ = std::max(kept_bytes_, bytes);
  }

  const trace::Climb& climb() const { return climb_; }

  // After the limits were lowered. Returns whether any window was merged.
  bool keep_to_limits();

  // Unless `exact`, a window that only got more hits like its others waits: the windows of a steady job lie
  // all over the file, and writing them in each commit would cost ten times as much as the rest.
  void take_changes(bool exact, std::vector<trace::SiteWindow>& out);
  bool is_written() const { return first_unwritten_ == windows_.size(); }

 private:
  bool has_grown() const { return rises_ > 1; }
  size_t max_windows() const {
    return has_grown() && kept_bytes_ >= limits_.least_kept_bytes ? limits_.grown : limits_.steady;
  }
  RARE void merge_pairs();
  void append(const trace::SiteWindow& next);
  void follow_climb(const trace::Site& site, int64_t left_over, int64_t time_ns);

  WindowLimits& limits_;
  std::vector<trace::SiteWindow> windows_;
  int64_t hits_per_window_ = 1, iteration_ = -1, kept_bytes_ = 0, rises_ = 0;
  size_t first_unwritten_ = 0;
  bool has_news_ = false;
  trace::Climb climb_, last_sample_;
  int64_t iterations_ = 0, flat_samples_ = 0, workspace_bytes_ = 0, workspaces_ = 0;
};

}  // namespace gpumemtrace::aggregate
