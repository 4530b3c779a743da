// Virtual memory management, as used by expandable segments and NCCL. Memory from cuMemCreate is
// charged until its handle is released and its last mapping is gone. Contents do not survive unmapping.
#include <algorithm>
#include <map>

#include "simulator/driver/driver.h"

using namespace simulator;

namespace {

struct Physical {
  CUmemAllocationProp properties;
  size_t size;
  int references;
  bool on_device() const { return properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE; }
};
std::map<uint64_t, Physical>& handles() { return immortal<std::map<uint64_t, Physical>>(); }
uint64_t last_handle = 0x10000;

Physical* find_handle(uint64_t handle) {
  const auto found = handles().find(handle);
  return found == handles().end() ? nullptr : &found->second;
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* out, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return answer(out, kPage);
}

CUresult cuMemAddressReserve(CUdeviceptr* out, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  *out = take_addresses(size, std::max(alignment, kPage), false);
  return *out ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr base, size_t size) {
  return_addresses(base, size);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  if (size == 0 || size % kPage) return CUDA_ERROR_INVALID_VALUE;
  // Callers probe for multi-node fabric memory, which an ordinary machine refuses.
  if (properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC) return CUDA_ERROR_NOT_PERMITTED;
  Lock lock;
  const Physical memory{*properties, size, 1};
  if (memory.on_device()) {
    if (!is_device(properties->location.id)) return CUDA_ERROR_INVALID_DEVICE;
    if (!charge(physical(properties->location.id), size)) return CUDA_ERROR_OUT_OF_MEMORY;
  }
  handles()[++last_handle] = memory;
  return answer(out, last_handle);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  Lock lock;
  Physical* memory = find_handle(handle);
  if (!memory) return CUDA_ERROR_INVALID_VALUE;
  if (--memory->references > 0) return CUDA_SUCCESS;
  if (memory->on_device()) refund(physical(memory->properties.location.id), memory->size);
  handles().erase(handle);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr base, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  Lock lock;
  Physical* memory = find_handle(handle);
  if (!memory || offset + size > memory->size || find_region(base)) return CUDA_ERROR_INVALID_VALUE;
  if (!reset_pages(base, size, true)) return CUDA_ERROR_OUT_OF_MEMORY;
  ++memory->references;
  add_region(
      {base, size, Kind::kMapped, memory->on_device() ? memory->properties.location.id : 0, 0, handle});
  return CUDA_SUCCESS;
}

// One call may cover several adjacent mappings.
CUresult cuMemUnmap(CUdeviceptr base, size_t size) {
  Lock lock;
  for (CUdeviceptr address = base; address < base + size;) {
    const Region* region = find_region(address);
    if (!region || region->kind != Kind::kMapped) return CUDA_ERROR_INVALID_VALUE;
    address = region->base + region->size;
    reset_pages(region->base, region->size, false);
    cuMemRelease(region->owner);
    remove_region(region->base);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* out, void* address) {
  Lock lock;
  const Region* region = find_region(reinterpret_cast<CUdeviceptr>(address));
  if (!region || region->kind != Kind::kMapped) return CUDA_ERROR_INVALID_VALUE;
  ++find_handle(region->owner)->references;
  return answer(out, region->owner);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* out,
                                                CUmemGenericAllocationHandle handle) {
  Lock lock;
  const Physical* memory = find_handle(handle);
  return memory ? answer(out, memory->properties) : CUDA_ERROR_INVALID_VALUE;
}
