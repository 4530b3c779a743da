// What each site holds of a layer at one moment.
#pragma once
#include <vector>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

// What one site holds.
struct Share {
  const trace::Site* site;
  int64_t bytes, blocks;
};

int64_t total_of(const std::vector<Share>& shares);
std::vector<Share> shares_at_peak(const trace::Trace& trace, int device, trace::Layer layer);
std::vector<Share> shares_at_end(const trace::Trace& trace, int device, trace::Layer layer);
// Both are null if that is not known. The site is that whose allocation reached it.
const trace::Peak* peak_row_of(const trace::Trace& trace, const trace::LayerTotals& layer);
const trace::Site* site_at_peak(const trace::Trace& trace, const trace::LayerTotals& layer);
const trace::LayerTotals* totals_of(const trace::Trace& trace, int device, trace::Layer layer);

}  // namespace gpumemtrace::analyzer
