// One struct for each table of detail.sql, which explains the fields.
#pragma once
#include "trace/phase.h"
#include "trace/row.h"

namespace gpumemtrace::trace {

constexpr int64_t kMostSlices = 256;  // of a layer

struct Slice {
  int device = 0;
  Layer layer = Layer::kTensor;
  int64_t position = 0, start_ns = 0, highest_ns = 0, highest_bytes = 0;
  TRACE_ROW(slices, device, layer, position, start_ns, highest_ns, highest_bytes)
};

struct SliceChange {
  int device = 0;
  Layer layer = Layer::kTensor;
  int64_t position = 0, site = 0, bytes = 0, blocks = 0;
  TRACE_ROW(slice_changes, device, layer, position, site, bytes, blocks)
};

struct SiteKind {
  int64_t site = 0;
  Kind kind = Kind::kOther;
  int64_t bytes_at_peak = 0, most_bytes = 0;
  TRACE_ROW(site_kinds, site, kind, bytes_at_peak, most_bytes)
};

struct PhaseSpan {
  int64_t phase = 0, position = 0, start_ns = 0, end_ns = 0, calls = 0, busy_ns = 0;
  TRACE_ROW(phase_spans, phase, position, start_ns, end_ns, calls, busy_ns)
};

struct Batch {
  int64_t position = 0, number = 0, start_ns = 0;
  TRACE_ROW(batches, position, number, start_ns)
};

struct Segment {
  int64_t failure = 0, address = 0, bytes = 0, site = 0;
  TRACE_ROW(segments, failure, address, bytes, site)
};

struct SegmentBlock {
  int64_t failure = 0, address = 0, bytes = 0, used_bytes = 0, blocks = 0, site = 0;
  TRACE_ROW(segment_blocks, failure, address, bytes, used_bytes, blocks, site)
};

struct DetailRows {
  std::vector<Slice> slices;
  std::vector<SliceChange> slice_changes;
  std::vector<SiteKind> site_kinds;
  std::vector<PhaseSpan> phase_spans;
  std::vector<Batch> batches;
  std::vector<Segment> segments;
  std::vector<SegmentBlock> segment_blocks;

  auto detail_tables() {
    return std::tie(slices, slice_changes, site_kinds, phase_spans, batches, segments, segment_blocks);
  }
};

}  // namespace gpumemtrace::trace
