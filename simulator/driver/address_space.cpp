// The address space behind all allocations: one reservation, handed out lowest address first.
//
// The order matters. PyTorch's allocator picks the lowest of equally good free blocks, so leaving
// placement to mmap, which works downwards, changes which segments get emptied and released.
#include <sys/mman.h>

#include <map>

#include "simulator/driver/driver.h"

using namespace simulator;

namespace {

constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Arena {
  std::map<CUdeviceptr, CUdeviceptr> gaps;  // start to end

  Arena() {
    for (size_t size = size_t{32} << 40; size >= kPage && gaps.empty(); size /= 2) {
      void* mapping = mmap(nullptr, size, PROT_NONE, kFlags, -1, 0);
      const auto start = reinterpret_cast<CUdeviceptr>(mapping);
      if (mapping != MAP_FAILED) gaps[round_up(start, kPage)] = start + size;
    }
  }
};

}  // namespace

bool simulator::reset_pages(CUdeviceptr base, size_t size, bool accessible) {
  void* address = reinterpret_cast<void*>(base);
  const int protection = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
  if (mmap(address, size, protection, kFlags | MAP_FIXED, -1, 0) == MAP_FAILED) return false;
  if (accessible) madvise(address, size, MADV_NOHUGEPAGE);  // or one written byte could cost 2 MiB
  return true;
}

CUdeviceptr simulator::take_addresses(size_t size, size_t alignment, bool accessible) {
  if (size == 0 || size > SIZE_MAX / 2) return 0;
  size = round_up(size, kHostPage);
  Lock lock;
  auto& gaps = immortal<Arena>().gaps;
  for (const auto [start, end] : gaps) {
    const CUdeviceptr base = round_up(start, alignment);
    if (base + size > end) continue;
    if (accessible && !reset_pages(base, size, true)) return 0;
    gaps.erase(start);
    if (start < base) gaps[start] = base;
    if (base + size < end) gaps[base + size] = end;
    return base;
  }
  return 0;
}

void simulator::return_addresses(CUdeviceptr base, size_t size) {
  Lock lock;
  reset_pages(base, size, false);
  auto& gaps = immortal<Arena>().gaps;
  CUdeviceptr end = base + round_up(size, kHostPage);
  if (auto following = gaps.extract(end)) end = following.mapped();
  const auto next = gaps.lower_bound(base);
  if (next != gaps.begin() && std::prev(next)->second == base) base = std::prev(next)->first;
  gaps[base] = end;
}
