// Lists PyTorch's segments at a failure, and the tensors in them, in a bounded number of rows.
#pragma once
#include "preload/aggregate/segments.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

constexpr size_t kMostSegmentBlocks = 4096;

// Both lists are in the order of their addresses.
void map_segments(int64_t failure, const std::vector<Extent>& extents, const std::vector<Extent>& tensors,
                  trace::Rows& out);

}  // namespace gpumemtrace::aggregate
