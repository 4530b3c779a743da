// PyTorch's segments at a failure, as the page draws them.
#pragma once
#include "analyzer/output/page/site_list.h"

namespace gpumemtrace::analyzer {

// Its `segments` and `left_out`, or null if the trace has no segments for that failure. It has at most
// three times as many runs of blocks as it may have segments.
Json segment_map_json(const trace::Trace& trace, int64_t failure, size_t most_segments, SiteList& sites);

}  // namespace gpumemtrace::analyzer
