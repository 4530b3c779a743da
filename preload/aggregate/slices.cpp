#include "preload/aggregate/slices.h"

#include <algorithm>
#include <utility>

#include "preload/aggregate/fast_paths.h"

namespace gpumemtrace::aggregate {

void Slices::Tally::add(const Change& change) {
  if (change.site >= std::ssize(places_)) [[unlikely]]
    places_.resize(change.site + 1);
  uint32_t& place = places_[change.site];
  if (!place) [[unlikely]] {
    entries_.push_back({change.site});
    place = entries_.size();
  }
  entries_[place - 1].bytes += change.bytes;
  entries_[place - 1].blocks += change.blocks;
}

void Slices::Tally::clear() {
  for (const Change& entry : entries_) places_[entry.site] = 0;
  entries_.clear();
}

void Slices::Tally::move_into(Tally& other) {
  for (const Change& entry : entries_) other.add(entry);
  clear();
}

std::vector<Slices::Change> Slices::Tally::sums() const {
  std::vector<Change> sums;
  std::ranges::copy_if(entries_, std::back_inserter(sums),
                       [](const Change& entry) { return entry.bytes || entry.blocks; });
  sums.shrink_to_fit();
  return sums;
}

std::vector<Slices::Change> Slices::Tally::take() {
  std::vector<Change> taken = sums();
  clear();
  return taken;
}

// Limits are shares of the run so far, so slices begin ever more rarely.
void Slices::record(const Change& change, int64_t time_ns) {
  // Threads read the clock before they take their place in the queue.
  time_ns = std::max(time_ns, last_ns_);
  const bool has_rested = exceeds_share(time_ns - last_ns_, time_ns, 2 * most_);
  const bool is_new = has_rested || events_ > full_at_.events || time_ns > full_at_.ns;
  if (is_new) move_on(time_ns, has_rested);
  since_highest_.add(change);
  live_bytes_ += change.bytes;
  last_ns_ = time_ns;
  ++events_;
  if (is_new || live_bytes_ > slices_.back().highest_bytes) note_highest(time_ns);
}

// A rest below the slice's highest gets a slice of its own.
void Slices::move_on(int64_t time_ns, bool has_rested) {
  if (has_rested && !slices_.empty() && live_bytes_ < slices_.back().highest_bytes) {
    begin_slice(last_ns_);
    note_highest(last_ns_);
  }
  begin_slice(time_ns);
}

void Slices::note_highest(int64_t time_ns) {
  since_highest_.move_into(to_highest_);
  slices_.back().highest_ns = time_ns;
  slices_.back().highest_bytes = live_bytes_;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  first_unwritten_ = std::min(first_unwritten_, slices_.size() - 1);
}

void Slices::begin_slice(int64_t time_ns) {
  if (!slices_.empty()) slices_.back().changes = to_highest_.take();
  slices_.push_back({.start_ns = time_ns, .events_before = events_});
  plan_end();
  if (exceeds(1)) merge_some();
}

// Beyond these, the open slice is more than its share of the run.
void Slices::plan_end() {
  const Slice& open = slices_.back();
  full_at_ = {open.events_before + open.events_before / (most_ - 1),
              open.start_ns + open.start_ns / (most_ - 1)};
}

// Where shapes change in every step, each slice has a change for every site. Where the sites are also very
// many, only a few slices fit in a trace.
bool Slices::exceeds(double share) const {
  constexpr int64_t kUsualChanges = 1 << 17, kMostChanges = 1 << 19;
  size_t changes = 0;
  for (const Slice& slice : slices_) changes += slice.changes.size();
  const auto is_over = [&](size_t amount, int64_t limit) {
    return static_cast<double>(amount) > share * static_cast<double>(limit);
  };
  const int64_t most = is_over(changes, kMostChanges) ? 4 : is_over(changes, kUsualChanges) ? 16 : most_;
  return is_over(slices_.size(), std::min(most, most_));
}

void Slices::limit_to(int64_t slices) {
  most_ = slices;
  if (!slices_.empty()) plan_end();
  if (std::ssize(slices_) <= most_) return;
  slices_.back().changes = to_highest_.take();
  merge_some();
}

void Slices::merge_some() {
  while (exceeds(0.75)) {
    std::pair<double, size_t> cheapest(cost_of_merging(0), 0);
    for (size_t first = 1; first + 2 < slices_.size(); ++first)
      cheapest = std::min(cheapest, {cost_of_merging(first), first});
    merge(cheapest.second);
  }
  for (const Change& change : std::exchange(slices_.back().changes, {})) to_highest_.add(change);
}

// The area that a chart would wrongly gain, so that a spike stays thin. The second term keeps the widths
// alike, or some steps would be drawn flat and others not. A width is in time and in events, which are the
// chart's two axes.
double Slices::cost_of_merging(size_t first) const {
  constexpr double kEvenness = 8;
  const auto width = [&](size_t index) {
    return static_cast<double>(slices_[index + 1].start_ns - slices_[index].start_ns) /
               static_cast<double>(slices_.back().start_ns - slices_.front().start_ns + 1) +
           static_cast<double>(slices_[index + 1].events_before - slices_[index].events_before) /
               static_cast<double>(events_);
  };
  const int64_t rise = slices_[first + 1].highest_bytes - slices_[first].highest_bytes;
  const double both = width(first) + width(first + 1);
  return static_cast<double>(std::abs(rise)) * width(rise > 0 ? first : first + 1) +
         kEvenness * static_cast<double>(peak_bytes_) * both * both;
}

// The lower one's moment is forgotten, so its changes pass to the slice after it.
void Slices::merge(size_t first) {
  Slice &kept = slices_[first], &next = slices_[first + 1];
  const bool is_next_higher = next.highest_bytes > kept.highest_bytes;
  add_to(is_next_higher ? kept : slices_[first + 2], next.changes);
  if (is_next_higher) {
    kept.highest_ns = next.highest_ns;
    kept.highest_bytes = next.highest_bytes;
  }
  slices_.erase(slices_.begin() + static_cast<ptrdiff_t>(first) + 1);
  first_unwritten_ = std::min(first_unwritten_, first);
}

// `to_highest_` is empty between two slices.
void Slices::add_to(Slice& slice, const std::vector<Change>& changes) {
  for (const Change& change : slice.changes) to_highest_.add(change);
  for (const Change& change : changes) to_highest_.add(change);
  slice.changes = to_highest_.take();
}

void Slices::take_changes(int device, trace::Layer layer, trace::Rows& out) {
  if (first_unwritten_ == slices_.size()) return;
  const std::vector<Change> open = to_highest_.sums();
  size_t count = out.slice_changes.size() + open.size();
  for (size_t index = first_unwritten_; index < slices_.size(); ++index)
    count += slices_[index].changes.size();
  out.slice_changes.reserve(count);
  for (; first_unwritten_ < slices_.size(); ++first_unwritten_) {
    const Slice& slice = slices_[first_unwritten_];
    const auto position = static_cast<int64_t>(first_unwritten_);
    out.slices.push_back({device, layer, position, slice.start_ns, slice.highest_ns, slice.highest_bytes});
    for (const Change& change : &slice == &slices_.back() ? open : slice.changes)
      out.slice_changes.push_back({device, layer, position, change.site, change.bytes, change.blocks});
  }
}

}  // namespace gpumemtrace::aggregate
