#include "analyzer/output/page/segment_map.h"

namespace gpumemtrace::analyzer {
namespace {

struct FilledSegment {
  const trace::Segment* row;
  std::vector<trace::SegmentBlock> blocks{};
  int64_t used_bytes = 0;

  int64_t bytes() const { return row->bytes; }
  int64_t address() const { return row->address; }
};

std::vector<FilledSegment> segments_at(const trace::Trace& trace, int64_t failure) {
  std::vector<FilledSegment> segments;
  for (const trace::Segment& row : trace.segments) {
    if (row.failure == failure) segments.push_back({&row});
  }
  for (const trace::SegmentBlock& block : trace.segment_blocks) {
    if (block.failure != failure) continue;
    const auto after = std::ranges::upper_bound(segments, block.address, {}, &FilledSegment::address);
    if (after == segments.begin()) continue;
    (after - 1)->blocks.push_back(block);
    (after - 1)->used_bytes += block.used_bytes;
  }
  return segments;
}

// Every rank of a job can fail with thousands of blocks. Neighbours join while they span no more than
// `grain`, and take the site of the largest.
void join_blocks(FilledSegment& segment, int64_t grain) {
  std::vector<trace::SegmentBlock> runs;
  int64_t largest = 0;
  for (const trace::SegmentBlock& block : segment.blocks) {
    const int64_t span = runs.empty() ? 0 : block.address + block.bytes - runs.back().address;
    if (runs.empty() || span > grain) {
      runs.push_back(block);
      largest = block.used_bytes;
      continue;
    }
    trace::SegmentBlock& run = runs.back();
    run.bytes = span;
    run.used_bytes += block.used_bytes;
    run.blocks += block.blocks;
    if (block.used_bytes > largest) run.site = block.site;
    largest = std::max(largest, block.used_bytes);
  }
  segment.blocks = std::move(runs);
}

void limit_blocks(std::vector<FilledSegment>& segments, size_t most) {
  size_t count = 0;
  int64_t bytes = 0;
  for (const FilledSegment& segment : segments) {
    count += segment.blocks.size();
    bytes += segment.bytes();
  }
  if (count <= 2 * most) return;
  for (FilledSegment& segment : segments) join_blocks(segment, bytes / static_cast<int64_t>(most));
}

}  // namespace

Json segment_map_json(const trace::Trace& trace, int64_t failure, size_t most_segments, SiteList& sites) {
  std::vector<FilledSegment> segments = segments_at(trace, failure);
  if (segments.empty()) return nullptr;
  std::ranges::stable_sort(segments, std::greater(), &FilledSegment::bytes);
  int64_t count = 0, bytes = 0, free_bytes = 0;
  for (; segments.size() > most_segments; segments.pop_back()) {
    ++count;
    bytes += segments.back().bytes();
    free_bytes += segments.back().bytes() - segments.back().used_bytes;
  }
  std::ranges::sort(segments, {}, &FilledSegment::address);
  limit_blocks(segments, most_segments);
  const auto segment_json = [&](const FilledSegment& segment) {
    std::vector<int64_t> runs;
    for (const trace::SegmentBlock& block : segment.blocks) {
      runs.insert(runs.end(), {block.address - segment.address(), block.bytes, block.used_bytes, block.blocks,
                               sites.place_of(trace.site(block.site))});
    }
    return Json{{"bytes", segment.bytes()}, {"blocks", runs}};
  };
  return {{"segments", array_of(segments, segment_json)},
          {"left_out", {{"segments", count}, {"bytes", bytes}, {"free_bytes", free_bytes}}}};
}

}  // namespace gpumemtrace::analyzer
