#include "simulator/driver/regions.h"

#include <algorithm>
#include <map>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/driver/errors.h"
#include "simulator/driver/lock.h"

using namespace simulator;

namespace {

auto& regions() { return immortal<std::map<CUdeviceptr, Region>>(); }

CUresult read_attribute(void* out, CUpointer_attribute attribute, const Region& region, CUdeviceptr address) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return succeed_with(static_cast<CUcontext*>(out), region.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (!address) return succeed_with(static_cast<unsigned*>(out), 0);
      return succeed_with(static_cast<unsigned*>(out),
                          region.on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return succeed_with(static_cast<CUdeviceptr*>(out), address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return succeed_with(static_cast<unsigned*>(out), region.kind == RegionKind::kManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return succeed_with(static_cast<int*>(out), region.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return succeed_with(static_cast<CUdeviceptr*>(out), region.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return succeed_with(static_cast<size_t*>(out), region.size);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return succeed_with(static_cast<CUmemoryPool*>(out), region.pool);
    default:
      return unanswered("cuPointerGetAttribute (rarer attributes)");
  }
}

void remove(const Region& region) {
  remove_holding(region.layer, region.device, region.size);
  regions().erase(region.base);
}

}  // namespace

MemoryKind Region::memory_kind() const {
  if (on_host) return MemoryKind::kPinned;
  return kind == RegionKind::kManaged ? MemoryKind::kManaged : MemoryKind::kDevice;
}

void simulator::add_region(const Region& region) {
  const DriverLock lock;
  regions()[region.base] = region;
  add_holding(region.layer, region.device, region.size);
}

std::optional<Region> simulator::region_containing(CUdeviceptr address) {
  const DriverLock lock;
  const auto next = regions().upper_bound(address);
  if (next == regions().begin()) return std::nullopt;
  const Region& region = std::prev(next)->second;
  return address - region.base < region.size ? std::optional(region) : std::nullopt;
}

std::optional<Region> simulator::take_region(CUdeviceptr base, std::initializer_list<RegionKind> kinds) {
  const DriverLock lock;
  const auto found = regions().find(base);
  if (found == regions().end() || std::count(kinds.begin(), kinds.end(), found->second.kind) == 0)
    return std::nullopt;
  const Region region = found->second;
  remove(region);
  return region;
}

std::vector<Region> simulator::take_regions_of(CUcontext context) {
  const DriverLock lock;
  std::vector<Region> taken;
  for (const auto& [base, region] : regions()) {
    if (region.context == context) taken.push_back(region);
  }
  for (const Region& region : taken) remove(region);
  return taken;
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const std::optional<Region> region = region_containing(address);
  if (!region) return CUDA_ERROR_NOT_FOUND;
  set_if_given(base, region->base);
  return succeed_with(size, region->size);
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  const std::optional<Region> region = region_containing(address);
  return region ? read_attribute(out, attribute, *region, address) : CUDA_ERROR_INVALID_VALUE;
}

// This form answers for an unknown address too, with null values.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** out,
                                CUdeviceptr address) {
  const std::optional<Region> found = region_containing(address);
  const Region region = found.value_or(Region{.device = CU_DEVICE_INVALID});
  for (unsigned i = 0; i < count; ++i) {
    if (const CUresult status = read_attribute(out[i], attributes[i], region, found ? address : 0))
      return status;
  }
  return CUDA_SUCCESS;
}
