#include "preload/aggregate/segments.h"

#include <algorithm>
#include <span>

#include "preload/aggregate/accounts.h"

namespace gpumemtrace::aggregate {

std::vector<Extent> cache_segments(std::vector<Extent> extents, const Accounts& accounts, int device) {
  std::erase_if(extents, [&](const Extent& extent) {
    const trace::Site& site = accounts.site(extent.site);
    return site.device != device || !site.in_cache;
  });
  return extents;
}

Gaps find_gaps(const std::vector<Extent>& segments, const std::vector<Extent>& tensors) {
  Gaps gaps;
  for (const Extent& segment : segments) {
    const auto first = std::ranges::upper_bound(tensors, segment.address, {}, &Extent::end);
    const std::span inside(
        first, std::ranges::lower_bound(first, tensors.end(), segment.end(), {}, &Extent::address));
    int64_t free_bytes = 0;
    uint64_t reached = segment.address;
    const auto skip_to = [&](uint64_t address) {
      const int64_t gap = address > reached ? static_cast<int64_t>(address - reached) : 0;
      free_bytes += gap;
      gaps.largest_bytes = std::max(gaps.largest_bytes, gap);
    };
    for (const Extent& tensor : inside) {
      skip_to(tensor.address);
      reached = tensor.end();
    }
    skip_to(segment.end());
    for (const Extent& tensor : inside) gaps.stranded_by_site[tensor.site] += free_bytes / std::ssize(inside);
  }
  return gaps;
}

}  // namespace gpumemtrace::aggregate
