// Whether one site's history is growth that does not level off.
#pragma once
#include <optional>
#include <span>

#include "trace/rows.h"

namespace gpumemtrace::analyzer {

using History = std::span<const trace::SiteWindow>;

struct Trend {
  History windows;  // from where the growth began
  int64_t allocations;
  double bytes_per_allocation;
  int64_t bytes;    // built up by the site's last allocation
  bool is_regrown;  // a few blocks that are replaced by ever larger ones, and not ever more blocks
};

std::optional<Trend> find_trend(History history);

}  // namespace gpumemtrace::analyzer
