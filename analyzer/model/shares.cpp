#include "analyzer/model/shares.h"

#include <algorithm>

namespace gpumemtrace::analyzer {

int64_t total_of(const std::vector<Share>& shares) {
  int64_t total = 0;
  for (const Share& share : shares) total += share.bytes;
  return total;
}

std::vector<Share> shares_at_peak(const trace::Trace& trace, int device, trace::Layer layer) {
  std::vector<Share> shares;
  for (const trace::Site& site : trace.sites) {
    if (site.device != device || site.layer != layer || site.bytes_at_peak == 0) continue;
    shares.push_back({&site, site.bytes_at_peak, site.blocks_at_peak});
  }
  return shares;
}

std::vector<Share> shares_at_end(const trace::Trace& trace, int device, trace::Layer layer) {
  std::vector<Share> shares;
  for (const trace::Site& site : trace.sites) {
    if (site.device != device || site.layer != layer || site.live_bytes == 0) continue;
    shares.push_back({&site, site.live_bytes, site.live_blocks()});
  }
  return shares;
}

const trace::Peak* peak_row_of(const trace::Trace& trace, const trace::LayerTotals& layer) {
  const auto row = std::ranges::find(trace.peaks, layer.device, &trace::Peak::device);
  return row != trace.peaks.end() && layer.layer == trace::Layer::kTensor && row->bytes == layer.peak_bytes
             ? &*row
             : nullptr;
}

const trace::Site* site_at_peak(const trace::Trace& trace, const trace::LayerTotals& layer) {
  if (const trace::Peak* peak = peak_row_of(trace, layer)) return &trace.site(peak->site);
  for (const trace::SiteWindow& window : trace.site_windows) {
    const trace::Site& site = trace.site(window.site);
    if (site.device == layer.device && site.layer == layer.layer && window.layer_bytes == layer.peak_bytes)
      return &site;
  }
  return nullptr;
}

const trace::LayerTotals* totals_of(const trace::Trace& trace, int device, trace::Layer layer) {
  const auto found = std::ranges::find_if(trace.layers, [&](const trace::LayerTotals& totals) {
    return totals.device == device && totals.layer == layer;
  });
  return found == trace.layers.end() ? nullptr : &*found;
}

}  // namespace gpumemtrace::analyzer
