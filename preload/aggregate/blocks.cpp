#include "preload/aggregate/blocks.h"

#include <algorithm>

namespace gpumemtrace::aggregate {

Block& Blocks::add(uint64_t address) {
  // A sparse table is quicker, but a leak's would take more memory than its blocks.
  constexpr size_t kMostSparse = 1 << 15;
  if (index_.size() == kMostSparse) index_.max_load_factor(0.8F);
  if (unused_.empty()) make_room();
  Entry* entry = unused_.back();
  unused_.pop_back();
  entry->first = address;
  index_.insert(entry);
  return entry->second;
}

// Dropping the freed blocks visits all, so it waits until they are a fair share.
void Blocks::make_room() {
  constexpr int64_t kFewestFreed = 8192, kShares = 16;
  if (std::ssize(entries_) - size_ < std::max(kFewestFreed, std::ssize(entries_) / kShares))
    return unused_.push_back(&entries_.emplace_back());
  for (Entry& entry : entries_) {
    if (entry.second.is_live()) continue;
    index_.erase(entry.first);
    unused_.push_back(&entry);
  }
}

}  // namespace gpumemtrace::aggregate
