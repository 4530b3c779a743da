// One site's live bytes, in a bounded number of windows of its own allocations.
//
// Counting by the site and not by the clock keeps a short loop's shape in a week-long job, and gives the
// same rows on a fast machine as on a slow one.
#pragma once
#include <vector>

#include "trace/rows.h"

namespace gpumemtrace::fold {

class SiteHistory {
 public:
  static constexpr size_t kMaxWindows = 32;

  // `site` already includes the new block.
  void record_allocation(const trace::Site& site, int64_t bytes, int64_t time_ns);
  void take_changes(std::vector<trace::SiteWindow>& out);

 private:
  void append(trace::SiteWindow next);

  std::vector<trace::SiteWindow> windows_;
  int64_t allocations_per_window_ = 1;
  size_t first_unwritten_ = 0;
};

}  // namespace gpumemtrace::fold
