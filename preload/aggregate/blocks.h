// Live blocks by address.
//
// A leak can leave millions. They lie side by side, so that only a pointer is paid for in each empty place of
// the table, and again while it doubles.
//
// Allocators hand out the same addresses again and again. So a freed block stays in the table until its place
// is needed, and most events only read the table.
#pragma once
#include <tsl/robin_set.h>

#include <deque>
#include <ranges>
#include <vector>

#include "preload/aggregate/block.h"
#include "preload/aggregate/fast_paths.h"

namespace gpumemtrace::aggregate {

class Blocks {
  // A function's address would cost a call for each block.
  struct IsLive {
    bool operator()(const auto& entry) const { return entry.second.is_live(); }
  };

 public:
  using Entry = std::pair<uint64_t, Block>;

  Blocks() = default;
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;

  Block* find(uint64_t address) {
    const auto found = index_.find(address);
    return found != index_.end() && (*found)->second.is_live() ? &(*found)->second : nullptr;
  }
  const Block* find(uint64_t address) const { return const_cast<Blocks*>(this)->find(address); }

  // The address's block. If it is not live, the caller must make it so.
  Block& claim(uint64_t address) {
    const auto found = index_.find(address);
    Block& block = found != index_.end() ? (*found)->second : add(address);
    size_ += !block.is_live();
    return block;
  }

  void remove(Block& live) {
    live.site = 0;
    --size_;
  }

  int64_t size() const { return size_; }
  // Addresses with their blocks, in no order. Any may be removed meanwhile.
  auto all() { return std::views::filter(entries_, IsLive()); }
  auto all() const { return std::views::filter(entries_, IsLive()); }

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

  [[gnu::noinline]] Block& add(uint64_t address);
  void make_room();

  int64_t size_ = 0;
  std::deque<Entry> entries_;
  std::vector<Entry*> unused_;  // those that are not in the index
  tsl::robin_set<Entry*, Hash, Equal, std::allocator<Entry*>, /*StoreHash=*/true> index_;
};

}  // namespace gpumemtrace::aggregate
