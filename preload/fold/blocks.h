// Live blocks by address.
//
// A leak can leave millions. They lie side by side, so that only a pointer is paid for in each empty place of
// the table, and again while it doubles.
#pragma once
#include <tsl/robin_set.h>

#include <deque>
#include <ranges>
#include <vector>

#include "preload/fold/block.h"
#include "preload/fold/fast_paths.h"

namespace gpumemtrace::fold {

class Blocks {
 public:
  using Entry = std::pair<uint64_t, Block>;

  Blocks() = default;
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  Block* find(uint64_t address) {
    const auto found = index_.find(address);
    return found == index_.end() ? nullptr : &(*found)->second;
  }
  const Block* find(uint64_t address) const { return const_cast<Blocks*>(this)->find(address); }

  // The address must be free, and the caller gives the block its site.
  Block& add(uint64_t address) {
    if (unused_.empty()) unused_.push_back(&entries_.emplace_back());
    Entry* entry = unused_.back();
    unused_.pop_back();
    entry->first = address;
    index_.insert(entry);
    return entry->second;
  }

  // The address must have a block.
  void remove(uint64_t address) {
    Entry* entry = *index_.find(address);
    index_.erase(address);  // by iterator, it would search the table for the next one
    entry->second.site = 0;
    unused_.push_back(entry);
  }

  int64_t size() const { return std::ssize(index_); }
  // Addresses with their blocks, in no order. Any may be removed meanwhile.
  auto all() const {
    return std::views::filter(entries_, [](const Entry& entry) { return entry.second.site != 0; });
  }

 private:
  static uint64_t address_of(uint64_t address) { return address; }
  static uint64_t address_of(const Entry* entry) { return entry->first; }
  struct Hash {
    size_t operator()(auto key) const { return Scatter()(address_of(key)); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(auto one, auto other) const { return address_of(one) == address_of(other); }
  };

  std::deque<Entry> entries_;
  std::vector<Entry*> unused_;
  tsl::robin_set<Entry*, Hash, Equal, std::allocator<Entry*>, /*StoreHash=*/true> index_;
};

}  // namespace gpumemtrace::fold
