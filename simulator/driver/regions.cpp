#include "simulator/driver/regions.h"

#include <algorithm>
#include <map>

#include "simulator/common/api.h"
#include "simulator/driver/lock.h"

using namespace simulator;

namespace {

auto& regions() { return immortal<std::map<CUdeviceptr, Region>>(); }

MemoryActivity::Kind activity_kind(RegionKind kind) {
  if (kind == RegionKind::kPinned) return MemoryActivity::Kind::kPinned;
  return kind == RegionKind::kManaged ? MemoryActivity::Kind::kManaged : MemoryActivity::Kind::kDevice;
}

}  // namespace

void simulator::add_region(const Region& region) {
  const DriverLock lock;
  regions()[region.base] = region;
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
  regions().erase(found);
  return region;
}

std::vector<Region> simulator::take_regions_of(CUcontext context) {
  const DriverLock lock;
  std::vector<Region> taken;
  for (const auto& [base, region] : regions()) {
    if (region.context == context) taken.push_back(region);
  }
  for (const Region& region : taken) regions().erase(region.base);
  return taken;
}

void simulator::report_activity(MemoryActivity::Operation operation, const Region& region) {
  if (const ActivityObserver* observer = activity_observer()) {
    observer->on_memory({operation, activity_kind(region.kind), region.base, region.size, region.device,
                         region.kind == RegionKind::kPooled});
  }
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const std::optional<Region> region = region_containing(address);
  if (!region) return CUDA_ERROR_NOT_FOUND;
  set_if_given(base, region->base);
  return succeed_with(size, region->size);
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  const std::optional<Region> region = region_containing(address);
  if (!region) return CUDA_ERROR_INVALID_VALUE;
  const bool on_host = region->kind == RegionKind::kPinned || region->kind == RegionKind::kRegistered;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return succeed_with(static_cast<CUcontext*>(out), region->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return succeed_with(static_cast<unsigned*>(out), on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return succeed_with(static_cast<CUdeviceptr*>(out), address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return succeed_with(static_cast<unsigned*>(out), region->kind == RegionKind::kManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return succeed_with(static_cast<int*>(out), region->device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return succeed_with(static_cast<CUdeviceptr*>(out), region->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return succeed_with(static_cast<size_t*>(out), region->size);
    default:
      return CUDA_ERROR_NOT_SUPPORTED;
  }
}
