// A history for a folded trace. At each stored moment every site holds what it really held, in made-up
// blocks: one for each rise, which lasts until the site falls below it again.
#include <ranges>

#include "analyzer/exports/snapshot/history.h"
#include "analyzer/model/slices.h"

namespace gpumemtrace::analyzer::exports {
namespace {

constexpr size_t kNever = SIZE_MAX;

struct Step {
  int64_t time_ns;
  std::vector<Share> shares;
};

// A block that lives from one step until just before another.
struct Life {
  Extent block;
  size_t first, end = kNever;
};

// Each site's live blocks, the oldest first.
using Piles = std::map<const trace::Site*, std::vector<Life>>;

int64_t height_of(const std::vector<Life>& pile) {
  int64_t bytes = 0;
  for (const Life& life : pile) bytes += life.block.bytes;
  return bytes;
}

// A block that is only partly taken turns out to have been two all along, so the plot shows no dip.
std::vector<Life> take_from_top(std::vector<Life>& pile, int64_t bytes) {
  std::vector<Life> taken;
  while (bytes > 0 && !pile.empty()) {
    Life& part = taken.emplace_back(pile.back());
    part.block.bytes = std::min(bytes, part.block.bytes);
    bytes -= part.block.bytes;
    pile.back().block.bytes -= part.block.bytes;
    if (pile.back().block.bytes == 0) pile.pop_back();
  }
  return taken;
}

void take_step(const Step& step, size_t number, Piles& piles, std::vector<Life>& lives) {
  std::map<const trace::Site*, int64_t> rises;
  for (const Share& share : step.shares) rises[share.site] += share.bytes;
  for (const auto& [site, pile] : piles) rises[site] -= height_of(pile);
  for (const auto& [site, rise] : rises) {
    std::vector<Life>& pile = piles[site];
    if (rise > 0) pile.push_back({{0, rise, site, true}, number});
    for (const Life& part : take_from_top(pile, -rise)) lives.push_back({part.block, part.first, number});
    if (pile.empty()) piles.erase(site);
  }
}

// A real block begins once its site has risen far enough to hold all of it.
void put_in_real_blocks(const std::vector<Extent>& blocks, Piles& piles, std::vector<Life>& lives) {
  for (const Extent& block : std::views::reverse(blocks)) {
    const std::vector<Life> parts = take_from_top(piles[block.site], block.bytes);
    if (parts.empty()) continue;
    const size_t first = parts.front().first;
    lives.push_back({block, first});
    for (const Life& part : parts) {
      if (part.first < first) lives.push_back({part.block, part.first, first});
    }
  }
}

std::vector<Step> steps_before(const Playback& playback) {
  const trace::Trace& trace = *playback.process.trace;
  std::vector<Step> steps;
  for (LiveSlice& slice : slices_of(trace, playback.device, playback.layer))
    steps.push_back({slice.highest_ns, std::move(slice.shares)});
  for (const trace::Failure& failure : trace.failures)
    steps.push_back({failure.time_ns, shares_at(trace, playback.device, playback.layer, failure)});
  const int64_t end_ns = playback.end_ns();
  std::erase_if(steps, [&](const Step& step) { return step.time_ns >= end_ns; });
  std::ranges::stable_sort(steps, {}, &Step::time_ns);
  return steps;
}

// What is stored of the allocator at one of PyTorch's errors.
struct Layout {
  std::vector<Extent> segments, blocks;
};

Layout layout_at(const Playback& playback) {
  const trace::Trace& trace = *playback.process.trace;
  const FailureSummary* failure = failure_of(playback.process);
  Layout layout;
  if (playback.moment != Moment::kFailure || !failure || failure->device != playback.device ||
      playback.layer != trace::Layer::kTensor) {
    return layout;
  }
  for (const trace::Segment& row : trace.segments) {
    if (row.failure == failure->id && row.bytes > 0)
      layout.segments.push_back({static_cast<uint64_t>(row.address), row.bytes, &trace.site(row.site)});
  }
  for (const trace::SegmentBlock& row : trace.segment_blocks) {
    if (row.failure == failure->id && row.used_bytes > 0)
      layout.blocks.push_back({static_cast<uint64_t>(row.address), row.used_bytes, &trace.site(row.site)});
  }
  return layout;
}

void add_real_segment(const Extent& segment, Allocator& allocator) {
  is_page(*segment.site) ? allocator.add_page(segment) : allocator.add_segment(segment);
}

// A real segment appears with its first block.
void play_lives(const Playback& playback, const std::vector<Step>& steps, std::vector<Life> lives,
                const std::vector<Extent>& segments, Allocator& allocator) {
  std::map<uint64_t, Extent> unused;  // by their ends
  for (const Extent& segment : segments) unused.emplace(segment.end(), segment);
  // The longest lives go to the bottom of the plot.
  std::ranges::stable_sort(lives, {},
                           [](const Life& life) { return std::pair(life.first, kNever - life.end); });
  std::vector<std::vector<uint64_t>> ending(steps.size());
  auto life = lives.begin();
  for (size_t number = 0; number < steps.size(); ++number) {
    playback.advance(steps[number].time_ns);
    for (const uint64_t address : std::views::reverse(ending[number])) allocator.release(address);
    for (; life != lives.end() && life->first == number; ++life) {
      for (auto at = unused.upper_bound(life->block.address);
           !life->block.is_made_up && at != unused.end() && at->second.address < life->block.end();
           at = unused.erase(at)) {
        add_real_segment(at->second, allocator);
      }
      const uint64_t address = allocator.allocate(life->block);
      if (life->end != kNever) ending[life->end].push_back(address);
    }
  }
  for (const Extent& segment : std::views::values(unused)) add_real_segment(segment, allocator);
}

int64_t idle_cache_bytes(const Playback& playback) {
  const trace::Trace& trace = *playback.process.trace;
  const FailureSummary* failure = failure_of(playback.process);
  if (playback.layer != trace::Layer::kTensor || playback.moment == Moment::kPeak) return 0;
  if (playback.moment == Moment::kFailure)
    return failure && failure->device == playback.device ? failure->idle_bytes() : 0;
  const trace::LayerTotals* reserved = totals_of(trace, playback.device, trace::Layer::kReserved);
  const trace::LayerTotals* tensors = totals_of(trace, playback.device, trace::Layer::kTensor);
  return reserved && tensors ? reserved->live_bytes - tensors->live_bytes : 0;
}

}  // namespace

bool play_slices(const Playback& playback, Allocator& allocator) {
  const Layout layout = layout_at(playback);
  std::vector<Step> steps = steps_before(playback);
  Step& last = steps.emplace_back(Step{playback.end_ns(), {}});
  for (const Extent& block : layout.blocks) last.shares.push_back({block.site, block.bytes, 1});
  if (layout.segments.empty() && layout.blocks.empty())
    last.shares = shares_at(playback.process, playback.device, playback.layer, playback.moment);

  Piles piles;
  std::vector<Life> lives;
  for (size_t number = 0; number < steps.size(); ++number) take_step(steps[number], number, piles, lives);
  put_in_real_blocks(layout.blocks, piles, lives);
  for (const auto& [site, pile] : piles) lives.insert(lives.end(), pile.begin(), pile.end());
  play_lives(playback, steps, std::move(lives), layout.segments, allocator);

  if (!layout.segments.empty()) return true;
  if (const int64_t idle = idle_cache_bytes(playback); idle > 0)
    allocator.add_segment({0, idle, nullptr, true});
  return false;
}

}  // namespace gpumemtrace::analyzer::exports
