// The map from addresses to the allocations that hold them.
#pragma once

#include <cuda.h>

#include <initializer_list>
#include <optional>
#include <vector>

#include "simulator/machine/activity.h"

namespace simulator {

enum class RegionKind { kDevice, kManaged, kPooled, kMapped, kPinned, kRegistered };

struct Region {
  CUdeviceptr base;
  size_t size;
  RegionKind kind;
  CUdevice device;
  CUcontext context = nullptr;              // pooled and mapped memory belong to none
  CUmemoryPool pool = nullptr;              // of pooled memory
  CUmemGenericAllocationHandle handle = 0;  // of mapped memory
};

void add_region(const Region& region);
std::optional<Region> region_containing(CUdeviceptr address);

// Removes the region that starts at this address, if it is of one of these kinds.
std::optional<Region> take_region(CUdeviceptr base, std::initializer_list<RegionKind> kinds);
std::vector<Region> take_regions_of(CUcontext context);

// Tells CUPTI. The caller must not hold the driver's lock, since CUPTI may call its client.
void report_activity(MemoryActivity::Operation operation, const Region& region);

}  // namespace simulator
