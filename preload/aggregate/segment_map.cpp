#include "preload/aggregate/segment_map.h"

#include <algorithm>

namespace gpumemtrace::aggregate {
namespace {

// The pages of an expandable segment are one segment for as long as they follow each other.
std::vector<trace::Segment> join_pages(int64_t failure, const std::vector<Extent>& extents) {
  std::vector<trace::Segment> segments;
  bool follows_page = false;
  for (const Extent& extent : extents) {
    const auto address = static_cast<int64_t>(extent.address);
    if (follows_page && extent.is_page && segments.back().address + segments.back().bytes == address) {
      segments.back().bytes += extent.bytes;
    } else {
      segments.push_back({failure, address, extent.bytes, extent.site});
    }
    follows_page = extent.is_page;
  }
  return segments;
}

// Neighbours in a segment share a row while it spans no more than `grain`.
std::vector<trace::SegmentBlock> runs_of(const std::vector<trace::Segment>& segments,
                                         const std::vector<Extent>& tensors, int64_t grain) {
  std::vector<trace::SegmentBlock> runs;
  auto segment = segments.begin();
  int64_t largest = 0;
  for (const Extent& tensor : tensors) {
    const auto start = static_cast<int64_t>(tensor.address), end = start + tensor.bytes;
    while (segment != segments.end() && segment->address + segment->bytes <= start) ++segment;
    if (segment == segments.end()) break;
    if (start < segment->address || end > segment->address + segment->bytes) continue;  // unmapped beneath it
    if (runs.empty() || runs.back().address < segment->address || end - runs.back().address > grain) {
      runs.push_back({segment->failure, start});
      largest = 0;
    }
    trace::SegmentBlock& run = runs.back();
    run.bytes = end - run.address;
    run.used_bytes += tensor.bytes;
    ++run.blocks;
    if (tensor.bytes >= largest) run.site = tensor.site;
    largest = std::max(largest, tensor.bytes);
  }
  return runs;
}

}  // namespace

void map_segments(int64_t failure, const std::vector<Extent>& extents, const std::vector<Extent>& tensors,
                  trace::Rows& out) {
  const std::vector<trace::Segment> segments = join_pages(failure, extents);
  std::vector<trace::SegmentBlock> runs = runs_of(segments, tensors, 0);
  for (int64_t grain = 1 << 12; runs.size() > kMostSegmentBlocks + segments.size(); grain *= 4)
    runs = runs_of(segments, tensors, grain);
  out.segments.insert(out.segments.end(), segments.begin(), segments.end());
  out.segment_blocks.insert(out.segment_blocks.end(), runs.begin(), runs.end());
}

}  // namespace gpumemtrace::aggregate
