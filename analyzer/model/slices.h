// What each site held through a layer's history. The trace must have been read with its detail.
#pragma once
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

// It lasts until the next begins, and the last until the process ends.
struct LiveSlice {
  int64_t start_ns, highest_ns, highest_bytes;
  std::vector<Share> shares;  // at its highest, in the order of their sites
};

std::vector<LiveSlice> slices_of(const trace::Trace& trace, int device, trace::Layer layer);

}  // namespace gpumemtrace::analyzer
