#include "analyzer/snapshots/history.h"

#include <bit>
#include <ranges>

#include "trace/users_code.h"

namespace gpumemtrace::analyzer::snapshots {
namespace {

// As in PyTorch's CUDACachingAllocator.cpp.
constexpr int64_t kSmallestBlock = 512, kLargestSmallBlock = 1 << 20;

int64_t rounded(const Settings& settings, int64_t bytes) {
  if (bytes <= kSmallestBlock) return kSmallestBlock;
  const uint64_t power = std::bit_floor(static_cast<uint64_t>(bytes));
  const size_t size_class = std::bit_width(power / 2 / kLargestSmallBlock);
  const int64_t divisions = settings.divisions[std::min(size_class, kSizeClasses - 1)];
  const int64_t step = divisions > 1 && bytes > kSmallestBlock * divisions
                           ? static_cast<int64_t>(power) / divisions
                           : kSmallestBlock;
  return (bytes + step - 1) / step * step;
}

}  // namespace

Cut cut_out(State& state, int64_t address, int64_t bytes) {
  Cut cut;
  const int64_t end = address + bytes;
  auto at = state.segments.lower_bound(address);
  if (at != state.segments.begin() && std::prev(at)->first + std::prev(at)->second.bytes > address) --at;
  for (; at != state.segments.end() && (at->first < end || at->first == address);
       at = state.segments.erase(at)) {
    const auto& [start, segment] = *at;
    cut.removed.emplace_back(start, segment);
    if (start < address) cut.kept.push_back({start, {address - start, segment.stack, segment.is_expandable}});
    if (start + segment.bytes > end)
      cut.kept.push_back({end, {start + segment.bytes - end, segment.stack, segment.is_expandable}});
  }
  state.segments.insert(cut.kept.begin(), cut.kept.end());
  return cut;
}

int64_t block_bytes(const State& state, const Settings& settings, int64_t address, int64_t requested) {
  const int64_t bytes = rounded(settings, requested);
  const auto after = state.segments.upper_bound(address);
  if (after == state.segments.begin() || std::prev(after)->second.is_expandable) return bytes;
  const auto& [start, segment] = *std::prev(after);
  // Free neighbours are always merged, so the block was cut from all that is free up to here.
  int64_t end = start + segment.bytes;
  if (const auto next = state.blocks.upper_bound(address); next != state.blocks.end())
    end = std::min(end, next->first);
  const int64_t room = end - address;
  if (room < std::max<int64_t>(requested, 1)) return bytes;
  const bool is_split =
      bytes <= kLargestSmallBlock || (room - bytes > kLargestSmallBlock && bytes < settings.max_split_bytes);
  return is_split ? std::min(bytes, room) : room;
}

bool tells_of(const Device& device, Word action) {
  return std::ranges::find(device.history, action, &Entry::action) != device.history.end();
}

State rewind(Snapshot& snapshot, Device& device) {
  State state = device.end;
  const bool tells_requests = tells_of(device, Word::kFreeRequested);
  for (Entry& entry : std::views::reverse(device.history)) {
    const Block freed{.bytes = entry.bytes, .is_rounded = false, .is_in_use = !tells_requests};
    if (entry.action == Word::kFreeCompleted) {
      state.blocks[entry.address] = freed;
    } else if (entry.action == Word::kFreeRequested) {
      state.blocks.try_emplace(entry.address, freed).first->second.is_in_use = true;
    } else if (entry.action == Word::kAlloc) {
      const auto block = state.blocks.extract(entry.address);
      entry.is_rounded = block && block.mapped().is_rounded;
      if (entry.is_rounded) entry.bytes = block.mapped().bytes;
      // With context="state", only the blocks that last have stacks.
      if (entry.is_rounded && !snapshot.has_stacks_in_history)
        entry.stack = snapshot.stacks.under(entry.stack, block.mapped().stack);
    } else if (entry.action >= Word::kSegmentAlloc && entry.action <= Word::kSegmentUnmap) {
      cut_out(state, entry.address, entry.bytes);
      if (entry.action == Word::kSegmentFree || entry.action == Word::kSegmentUnmap)
        state.segments[entry.address] = {entry.bytes, trace::kNoStack, entry.action == Word::kSegmentUnmap};
    }
  }
  // Under a root of its own, what was already there is not taken for growth.
  const trace::StackId older = snapshot.stacks.root(trace::kBeforeHistory);
  for (Segment& segment : std::views::values(state.segments))
    segment.stack = snapshot.stacks.under(older, segment.stack);
  for (auto& [address, block] : state.blocks) {
    block.stack = snapshot.stacks.under(older, block.stack);
    if (!block.is_rounded) block.bytes = block_bytes(state, snapshot.settings, address, block.bytes);
  }
  return state;
}

}  // namespace gpumemtrace::analyzer::snapshots
