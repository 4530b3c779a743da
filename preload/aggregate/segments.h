// Finds the free space inside PyTorch's segments, and whose tensors keep it from being given back.
#pragma once
#include <cstdint>
#include <map>
#include <vector>

namespace gpumemtrace::aggregate {

struct Extent {
  uint64_t address;
  int64_t bytes;
  int64_t site = 0;
  bool is_page = false;  // mapped into a range of addresses that can grow

  uint64_t end() const { return address + bytes; }
};

class Accounts;
// Those that are PyTorch's, on the device.
std::vector<Extent> cache_segments(std::vector<Extent> extents, const Accounts& accounts, int device);

struct Gaps {
  int64_t largest_bytes = 0;
  std::map<int64_t, int64_t> stranded_by_site;  // a segment's free bytes, shared among its tensors
};

// Both are in the order of their addresses. A tensor may span segments, as it does the pages of an expandable
// one.
Gaps find_gaps(const std::vector<Extent>& segments, const std::vector<Extent>& tensors);

}  // namespace gpumemtrace::aggregate
