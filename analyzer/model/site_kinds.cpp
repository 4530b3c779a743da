#include "analyzer/model/site_kinds.h"

#include <algorithm>
#include <numeric>

namespace gpumemtrace::analyzer {

using trace::Kind;

SiteKinds::SiteKinds(const trace::Trace& trace) : trace_(trace) {
  for (const trace::SiteKind& row : trace.site_kinds) {
    Known& known = by_site_[row.site];
    known.at_peak[static_cast<size_t>(row.kind)] = row.bytes_at_peak;
    known.most[static_cast<size_t>(row.kind)] = std::max(row.bytes_at_peak, row.most_bytes);
  }
}

SiteKinds::Bytes SiteKinds::split(const std::vector<Share>& shares) const {
  Bytes sums{};
  for (const Share& share : shares) add(share, sums);
  return sums;
}

void SiteKinds::add(const Share& share, Bytes& sums) const {
  const trace::Site& site = *share.site;
  const auto found = by_site_.find(site.id);
  const Known known = found == by_site_.end() ? Known{} : found->second;
  const bool is_as_at_peak = share.bytes == std::reduce(known.at_peak.begin(), known.at_peak.end());
  Bytes limits = is_as_at_peak ? known.at_peak : known.most;
  // A workspace that lasts one call is no part of what its site keeps.
  if (!is_as_at_peak && !site.model_bytes) limits[static_cast<size_t>(Kind::kWorkspace)] = 0;
  int64_t left = share.bytes;
  for (const Kind kind : {Kind::kWorkspace, Kind::kParameters, Kind::kBuffers, Kind::kOptimizer,
                          Kind::kGradients, Kind::kInputs, Kind::kKvCache, Kind::kActivations}) {
    const int64_t bytes = std::min(left, limits[static_cast<size_t>(kind)]);
    sums[static_cast<size_t>(kind)] += bytes;
    left -= bytes;
  }
  // What outlives its pass is no activation.
  const bool keeps_results = known.at_peak[static_cast<size_t>(Kind::kOther)] > 0;
  const Kind rest = keeps_results                            ? Kind::kOther
                    : site.stage == trace::Stage::kGather    ? Kind::kParameters
                    : site.stage == trace::Stage::kOptimizer ? Kind::kOptimizer
                    : is_part_of_pass(trace_.category(site.phase), site.stage, site.in_operation)
                        ? Kind::kActivations
                        : Kind::kOther;
  sums[static_cast<size_t>(rest)] += left;
}

}  // namespace gpumemtrace::analyzer
