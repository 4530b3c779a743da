// Plain device, managed and pinned allocations, and the map from addresses to allocations.
#include <algorithm>
#include <map>

#include "simulator/driver/driver.h"

using namespace simulator;

namespace {

std::map<CUdeviceptr, Region>& regions() { return immortal<std::map<CUdeviceptr, Region>>(); }

// Large blocks take whole pages. Small ones share pages on a real device, so they pay only their size.
size_t footprint(size_t size) { return round_up(size, size > kPage / 2 ? kPage : 512); }

CUresult allocate(CUdeviceptr* out, size_t size, Kind kind) {
  const int device = current_device();
  if (device < 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out || size == 0) return CUDA_ERROR_INVALID_VALUE;
  const CUdeviceptr base = take_addresses(size, size > kPage / 2 ? kPage : kHostPage, true);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  const size_t charged = kind == Kind::kDevice ? footprint(size) : 0;
  if (charged && !charge(physical(device), charged)) {
    return_addresses(base, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  add_region({base, size, kind, device, charged});
  return answer(out, base);
}

const Region* region_starting_at(CUdeviceptr base) {
  const Region* region = find_region(base);
  return region && region->base == base ? region : nullptr;
}

void release(Region region) {
  remove_region(region.base);
  return_addresses(region.base, region.size);
  if (region.charged) refund(physical(region.device), region.charged);
}

bool on_host(const Region& region) {
  return region.kind == Kind::kPinned || region.kind == Kind::kRegistered;
}

}  // namespace

void simulator::add_region(const Region& region) {
  Lock lock;
  regions()[region.base] = region;
}

void simulator::remove_region(CUdeviceptr base) { regions().erase(base); }

const Region* simulator::find_region(CUdeviceptr address) {
  const auto next = regions().upper_bound(address);
  if (next == regions().begin()) return nullptr;
  const Region& region = std::prev(next)->second;
  return address - region.base < region.size ? &region : nullptr;
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t size) { return allocate(out, size, Kind::kDevice); }
CUresult cuMemAllocManaged(CUdeviceptr* out, size_t size, unsigned flags) {
  return allocate(out, size, Kind::kManaged);
}

CUresult cuMemAllocPitch(CUdeviceptr* out, size_t* pitch, size_t width, size_t height,
                         unsigned element_size) {
  *pitch = round_up(width, 512);
  return allocate(out, *pitch * height, Kind::kDevice);
}

CUresult cuMemFree(CUdeviceptr base) {
  if (!base) return CUDA_SUCCESS;
  Lock lock;
  const Region* region = region_starting_at(base);
  if (!region || on_host(*region) || region->kind == Kind::kMapped) return CUDA_ERROR_INVALID_VALUE;
  if (region->kind == Kind::kPooled) {
    free_pooled(*region);
  } else {
    release(*region);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** out, size_t size, unsigned flags) {
  return allocate(reinterpret_cast<CUdeviceptr*>(out), size, Kind::kPinned);
}

CUresult cuMemAllocHost(void** out, size_t size) { return cuMemHostAlloc(out, size, 0); }

CUresult cuMemFreeHost(void* base) {
  Lock lock;
  const Region* region = region_starting_at(reinterpret_cast<CUdeviceptr>(base));
  if (!region || region->kind != Kind::kPinned) return CUDA_ERROR_INVALID_VALUE;
  release(*region);
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* base, size_t size, unsigned flags) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  add_region({reinterpret_cast<CUdeviceptr>(base), size, Kind::kRegistered, current_device()});
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* base) {
  Lock lock;
  const Region* region = region_starting_at(reinterpret_cast<CUdeviceptr>(base));
  if (!region || region->kind != Kind::kRegistered) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
  remove_region(region->base);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned flags) {
  return answer(out, reinterpret_cast<CUdeviceptr>(host));
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  const size_t capacity = settings().capacity;
  give(available, capacity - std::min(capacity, used_on(physical(current_device()))));
  return answer(total, capacity);
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  Lock lock;
  const Region* region = find_region(address);
  if (!region) return CUDA_ERROR_NOT_FOUND;
  give(base, region->base);
  return answer(size, region->size);
}

CUresult cuPointerGetAttribute(void* out, CUpointer_attribute attribute, CUdeviceptr address) {
  Lock lock;
  const Region* region = find_region(address);
  if (!region) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return answer(static_cast<CUcontext*>(out), primary_context(region->device));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return answer(static_cast<unsigned*>(out),
                    on_host(*region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return answer(static_cast<CUdeviceptr*>(out), address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return answer(static_cast<unsigned*>(out), region->kind == Kind::kManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return answer(static_cast<int*>(out), region->device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return answer(static_cast<CUdeviceptr*>(out), region->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return answer(static_cast<size_t*>(out), region->size);
    default:
      return CUDA_ERROR_NOT_SUPPORTED;
  }
}
