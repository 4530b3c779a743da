#include "preload/aggregate/iterations.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <ranges>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

using trace::Stage;

// In one iteration on one device, and in all that are listed together.
constexpr size_t kMostFreed = 1 << 16, kMostListed = 1 << 18;
// A block is left out if its bytes, times the allocations that it lived for, are less than this part of what
// is live. All such blocks together are under 1% at any moment.
constexpr int kNegligibleShift = 10;

// "N5torch8autograd9generated11MmBackward0E" has "MmBackward0" as its last name.
std::string last_name_in(const char* mangled) {
  std::string_view name;
  for (const char *at = mangled, *end = mangled + strlen(mangled); at < end;) {
    ptrdiff_t length = 0;
    const char* text = std::from_chars(at, end, length).ptr;
    if (length > 0 && length <= end - text) name = {text, static_cast<size_t>(length)};
    at = name.data() == text ? text + length : at + 1;
  }
  return std::string(name);
}

}  // namespace

void Iterations::note_model_call(uint64_t seen) {
  if (!current_.input.elements) current_.input = trace::input_in(seen);
}

void Iterations::note_release(const trace::LayerTotals& tensors, const Block& block, int64_t allocations) {
  Device& device = devices_[tensors.device];
  if (block.number > device.last_kept) [[likely]] {
    const auto lived = static_cast<double>(allocations - block.number + 1);
    if (device.has_overflowed || static_cast<double>(block.bytes) * lived <
                                     static_cast<double>(tensors.live_bytes >> kNegligibleShift))
      return;
    if (device.freed.size() >= device.freed_before + kMostFreed) return overflow(device);
  }
  device.freed.push_back({block, allocations});
}

void Iterations::overflow(Device& device) {
  device.has_overflowed = true;
  std::erase_if(device.freed, [&](const Freed& freed) { return freed.block.number > device.last_kept; });
  device.freed.shrink_to_fit();
}

// An iteration that is kept for one stage serves for all in which it is as high, so that few are kept.
void Iterations::keep_if_highest(Device& device) const {
  const auto highest = [&](Stage stage) { return device.highest[static_cast<size_t>(stage)]; };
  std::array<int64_t, kPartCount> reached{};
  if (is_setting_up_ || !(highest(Stage::kBackward) || highest(Stage::kOptimizer))) {
    reached[is_setting_up_ ? kSetUp : kInference] = std::ranges::max(device.highest);
  } else {
    reached[kForward] = highest(Stage::kForward);
    reached[kBackward] = std::max(highest(Stage::kBackward), highest(Stage::kGather));
    reached[kOptimizer] = highest(Stage::kOptimizer);
    reached[kBetween] = std::max(highest(Stage::kNone), highest(Stage::kCapture));
  }
  if (std::ranges::equal(reached, device.kept, std::less_equal(), {}, &Kept::bytes)) return;
  device.changed = true;
  Span span = current_;
  span.peak_bytes = std::ranges::max(device.highest);
  for (size_t index = 0; index < kPartCount; ++index) {
    if (reached[index] && reached[index] >= device.kept[index].bytes)
      device.kept[index] = {reached[index], device.has_overflowed ? std::nullopt : std::optional(span)};
  }
  if (!device.has_overflowed) device.last_kept = current_.last;
  device.freed_before = 0;
}

void Iterations::begin(const trace::Progress& progress) {
  current_.last = progress.allocations;
  for (Device& device : devices_) {
    keep_if_highest(device);
    const auto is_unwanted = [&](const Freed& freed) {
      return freed.block.number > device.last_kept ||
             std::ranges::none_of(device.kept, [&](const Kept& kept) {
               return kept.span && kept.span->has(freed.block, freed.after);
             });
    };
    const size_t first = std::min(device.freed_before, device.freed.size());
    device.freed.erase(
        std::remove_if(device.freed.begin() + static_cast<ptrdiff_t>(first), device.freed.end(), is_unwanted),
        device.freed.end());
    device.freed_before = device.freed.size();
    device.highest = {};
    device.has_overflowed = false;
  }
  current_ = {progress};
  is_setting_up_ = false;
}

void Iterations::list(const Span& span, trace::Iteration row, trace::Rows& out) {
  struct Life {
    const Block* block;
    int64_t freed_after, bytes, blocks;
  };
  std::vector<Life> lives;
  std::map<std::tuple<int64_t, const void*, uint32_t, int>, size_t> lasting;
  const auto add = [&](const Block& block, int64_t freed_after) {
    if (!span.has(block, freed_after)) return;
    size_t index = lives.size();
    if (block.number <= span.start.allocations && freed_after > row.last_allocation) {
      const int magnitude = std::countl_zero(static_cast<uint64_t>(block.bytes));
      index = lasting.try_emplace({block.site, block.module, block.label, magnitude}, index).first->second;
    }
    if (index == lives.size()) lives.push_back({&block, freed_after, 0, 0});
    lives[index].bytes += block.bytes;
    ++lives[index].blocks;
  };
  for (const Freed& freed : devices_[row.device].freed) add(freed.block, freed.after);
  for (const auto& [address, block] : tensors_.all()) {
    if (accounts_.site(block.site).device == row.device) add(block, INT64_MAX);
  }
  if (lives.empty() || out.iteration_tensors.size() + lives.size() > kMostListed) return;
  const auto number_of = [](const Life& life) { return life.block->number; };
  std::ranges::sort(lives, {}, number_of);
  const auto made_by = [&](int64_t allocation) {
    return std::ranges::upper_bound(lives, allocation, {}, number_of) - lives.begin();
  };
  row.first_allocation = span.start.allocations + 1;
  row.carried = made_by(span.start.allocations);
  row.input = span.input;
  row.peak_bytes = span.peak_bytes;
  out.iterations.push_back(row);
  int64_t position = 0;
  for (const auto& [block, freed_after, bytes, blocks] : lives) {
    const Label label = kinds_.label_of(*block, span.start);
    out.iteration_tensors.push_back(
        {row.failure, row.device, row.position, position++,
         freed_after > row.last_allocation ? std::nullopt : std::optional(made_by(freed_after) - 1),
         block->site, modules_.refer_to(block->module),
         block->node ? std::optional(last_name_in(block->node->name())) : std::nullopt, label.kind,
         label.dtype, label.trainable, block->no_grad, bytes, blocks});
  }
}

void Iterations::list_now(const trace::Failure& failure, trace::Rows& out) {
  if (!kinds_.has_inventory() || failure.device < 0 || failure.device >= std::ssize(devices_) ||
      devices_[failure.device].has_overflowed)
    return;
  Span span = current_;

  span.last = failure.progress.allocations;
  span.peak_bytes = std::ranges::max(devices_[failure.device].highest);
  list(span, {.failure = failure.id, .device = failure.device, .last_allocation = span.last}, out);
}

void Iterations::take_changes(bool exact, trace::Rows& out) {
  constexpr int64_t kFewestCommitsBetween = 8, kRowsListedInACommit = 500;
  if ((--commits_to_wait_ > 0 && !exact) || !kinds_.has_inventory()) return;
  for (int number = 0; number < std::ssize(devices_); ++number) {
    if (!std::exchange(devices_[number].changed, false)) continue;
    std::map<int64_t, Span> spans;
    for (const Kept& kept : devices_[number].kept) {
      if (kept.span) spans.emplace(kept.span->last, *kept.span);
    }
    const size_t before = out.iterations.size();
    for (const Span& span : std::views::values(spans)) {
      const auto position = static_cast<int64_t>(out.iterations.size() - before);
      list(span, {.device = number, .position = position, .last_allocation = span.last}, out);
    }
  }
  commits_to_wait_ =
      kFewestCommitsBetween + (std::ssize(out.iteration_tensors) + tensors_.size()) / kRowsListedInACommit;
}

}  // namespace gpumemtrace::aggregate
