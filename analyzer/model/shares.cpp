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

const trace::Site* site_at_peak(const trace::Trace& trace, const trace::LayerTotals& layer) {
  for (const trace::Peak& peak : trace.peaks) {
    const trace::Site& site = trace.site(peak.site);
    if (site.device == layer.device && site.layer == layer.layer && site.bytes_at_peak) return &site;
  }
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
