// A site's windows, and what can be read straight off them.
#pragma once
#include <algorithm>
#include <span>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

using History = std::span<const trace::SiteWindow>;

inline History history_of(const trace::Trace& trace, const trace::Site& site) {
  return trace.windows_of(site.id);
}

inline int64_t sum_of(History history, int64_t trace::SiteWindow::* column) {
  int64_t sum = 0;
  for (const trace::SiteWindow& window : history) sum += window.*column;
  return sum;
}

// The windows that had ended by then.
inline History until(History history, int64_t time_ns) {
  return {history.begin(), std::ranges::upper_bound(history, time_ns, {}, &trace::SiteWindow::end_ns)};
}

// Whether a site allocates again after it has given memory back, as the temporaries of a working loop do.
inline bool recycles(History history) {
  return std::ranges::adjacent_find(history,
                                    [](const trace::SiteWindow& window, const trace::SiteWindow& next) {
                                      return next.least_bytes < window.last_bytes;
                                    }) != history.end();
}

// Whether two sites were in use at the same time.
inline bool overlap(const trace::Site& one, const trace::Site& other) {
  return one.first_allocation <= other.last_allocation && other.first_allocation <= one.last_allocation;
}

}  // namespace gpumemtrace::analyzer
