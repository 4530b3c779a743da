#include "preload/system/small_heap.h"

namespace gpumemtrace {

// If another thread has taken the block meanwhile, this reads its data, and the exchange that follows fails.
__attribute__((no_sanitize("thread"))) static uint32_t read_despite_race(const volatile uint32_t& next) {
  return next;
}

void* SmallHeap::allocate(size_t bytes) noexcept {
  if (bytes > kLargestBlock || !memory_) return nullptr;
  const size_t size_class = bytes ? (bytes - 1) / kAlignment : 0;
  for (FreeList list = free_[size_class]; list.first != kEnd;) {
    const FreeList rest{read_despite_race(next_of(list.first)), list.changes + 1};
    if (free_[size_class].compare_exchange_weak(list, rest)) return memory_ + list.first;
  }
  return allocate_from_new_page(size_class);
}

bool SmallHeap::release(void* block) noexcept {
  const auto begin = reinterpret_cast<uintptr_t>(memory_.load());
  const uintptr_t offset = reinterpret_cast<uintptr_t>(block) - begin;
  if (!begin || offset >= kBytes) return false;
  add_free(class_of_page_[offset / kPageBytes], offset, offset);
  return true;
}

void* SmallHeap::allocate_from_new_page(size_t size_class) {
  uint32_t page = pages_taken_;
  do {
    if (page == class_of_page_.size()) return nullptr;
  } while (!pages_taken_.compare_exchange_weak(page, page + 1));
  class_of_page_[page] = size_class;
  const uint32_t bytes = (size_class + 1) * kAlignment, first = page * kPageBytes,
                 last = first + (kPageBytes / bytes - 1) * bytes;
  for (uint32_t block = first + bytes; block < last; block += bytes) next_of(block) = block + bytes;
  add_free(size_class, first + bytes, last);
  return memory_ + first;
}

void SmallHeap::add_free(size_t size_class, uint32_t first, uint32_t last) {
  FreeList list = free_[size_class];
  do {
    next_of(last) = list.first;
  } while (!free_[size_class].compare_exchange_weak(list, {first, list.changes + 1}));
}

}  // namespace gpumemtrace
