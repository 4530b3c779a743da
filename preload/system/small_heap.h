// Room for our small blocks, apart from the job's. Between those, ours slow all its later calls of malloc.
//
// It takes no lock, so neither a fork nor a thread that has lost its core can keep another waiting. A page
// keeps the size of block that it first had.
#pragma once
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace gpumemtrace {

class SmallHeap {
 public:
  static constexpr size_t kLargestBlock = 1024, kBytes = 16 << 20;

  // Gives it `kBytes` of memory, once. Before that, or with null, it has no room.
  void open(void* memory) noexcept { memory_ = static_cast<char*>(memory); }

  // Null if the block is too large, or there is no room.
  void* allocate(size_t bytes) noexcept;
  // False if the block is not from here.
  bool release(void* block) noexcept;

 private:
  static constexpr uint32_t kAlignment = alignof(std::max_align_t), kPageBytes = 8 << 10, kEnd = UINT32_MAX;

  // Blocks are named by their offsets, and a free one begins with that of the next. The count of changes
  // tells a list from one that has since lost its first block and got it back.
  struct alignas(8) FreeList {
    uint32_t first = kEnd, changes = 0;
  };

  uint32_t& next_of(uint32_t block) const { return *reinterpret_cast<uint32_t*>(memory_ + block); }
  void* allocate_from_new_page(size_t size_class);
  void add_free(size_t size_class, uint32_t first, uint32_t last);

  std::atomic<char*> memory_{nullptr};
  std::atomic<uint32_t> pages_taken_{0};
  std::array<std::atomic<FreeList>, kLargestBlock / kAlignment> free_{};
  std::array<uint8_t, kBytes / kPageBytes> class_of_page_{};
};

// The library's `new` takes from this one first.
inline constinit SmallHeap own_heap;
// From malloc, since a leak checker in the job would not follow the pointers in a mapping of our own.
inline void open_own_heap() { own_heap.open(malloc(SmallHeap::kBytes)); }

}  // namespace gpumemtrace
