// The map from addresses to the allocations that hold them.
#pragma once

#include <cuda.h>

#include <initializer_list>
#include <optional>
#include <vector>

#include "simulator/machine/activity.h"
#include "simulator/machine/holdings.h"

namespace simulator {

enum class RegionKind {
  kDevice,
  kManaged,
  kPooled,
  kGraph,
  kMapped,
  kPinned,
  kRegistered,
  kOpened,    // through an IPC handle
  kImported,  // from another process's pool, or from another API
};

struct Region {
  CUdeviceptr base;
  size_t size;
  RegionKind kind;
  Layer layer;  // none if the bytes are counted with a handle, or in the graphs' reserve
  CUdevice device;
  bool on_host = false;
  CUcontext context = nullptr;              // pooled, graph and mapped memory belong to none
  CUmemoryPool pool = nullptr;              // of pooled memory
  CUmemGenericAllocationHandle handle = 0;  // of mapped memory

  MemoryKind memory_kind() const;
};

void add_region(const Region& region);
std::optional<Region> region_containing(CUdeviceptr address);

// Removes the region that starts at this address, if it is of one of these kinds.
std::optional<Region> take_region(CUdeviceptr base, std::initializer_list<RegionKind> kinds);
std::vector<Region> take_regions_of(CUcontext context);

}  // namespace simulator
