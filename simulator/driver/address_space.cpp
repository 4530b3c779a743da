// One reservation, handed out lowest address first.
//
// The order matters. PyTorch's allocator picks the lowest of equally good free blocks, so leaving placement
// to mmap, which works downwards, changes which segments get emptied and released.
#include "simulator/driver/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "simulator/common/immortal.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/lock.h"

namespace simulator {
namespace {

constexpr int kMapAnywhere = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr int kMapInPlace = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;

// A quarter of the address space: expandable segments reserve more than a whole device for each stream.
constexpr size_t kLargestArena = 32 * kTiB;

struct Arena {
  std::map<CUdeviceptr, CUdeviceptr> gaps;  // start to end

  Arena() {
    for (size_t size = kLargestArena; size >= kDevicePage && gaps.empty(); size /= 2) {
      void* mapping = mmap(nullptr, size, PROT_NONE, kMapAnywhere, -1, 0);
      const auto start = reinterpret_cast<CUdeviceptr>(mapping);
      if (mapping != MAP_FAILED) gaps[round_up(start, kDevicePage)] = start + size;
    }
  }
};

}  // namespace

bool reset_pages(CUdeviceptr base, size_t size, Access access) {
  void* address = reinterpret_cast<void*>(base);
  const int protection = access == Access::kReadWrite ? PROT_READ | PROT_WRITE : PROT_NONE;
  if (mmap(address, size, protection, kMapInPlace, -1, 0) == MAP_FAILED) return false;
  // With transparent huge pages, one written byte would cost 2 MiB of host memory.
  if (access == Access::kReadWrite) madvise(address, size, MADV_NOHUGEPAGE);
  return true;
}

CUdeviceptr take_addresses(size_t size, size_t alignment, Access access) {
  if (size == 0 || size > kLargestArena || alignment > kLargestArena) return 0;
  size = round_up(size, kHostPage);
  const DriverLock lock;
  auto& gaps = immortal<Arena>().gaps;
  const auto gap = std::find_if(gaps.begin(), gaps.end(), [&](const auto& candidate) {
    return round_up(candidate.first, alignment) + size <= candidate.second;
  });
  if (gap == gaps.end()) return 0;

  const auto [start, end] = *gap;
  const CUdeviceptr base = round_up(start, alignment);
  if (access != Access::kNone && !reset_pages(base, size, access)) return 0;
  gaps.erase(gap);
  if (start < base) gaps[start] = base;
  if (base + size < end) gaps[base + size] = end;
  return base;
}

void return_addresses(CUdeviceptr base, size_t size) {
  const DriverLock lock;
  reset_pages(base, size, Access::kNone);
  auto& gaps = immortal<Arena>().gaps;
  CUdeviceptr end = base + round_up(size, kHostPage);
  if (const auto following = gaps.extract(end)) end = following.mapped();
  const auto next = gaps.lower_bound(base);
  if (next != gaps.begin() && std::prev(next)->second == base) base = std::prev(next)->first;
  gaps[base] = end;
}

}  // namespace simulator
