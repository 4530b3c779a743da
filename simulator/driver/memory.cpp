// Plain device, managed and pinned allocations.
#include "simulator/driver/memory.h"

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/address_space.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/pool.h"
#include "simulator/driver/regions.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

constexpr size_t kDeviceAlignment = 512;

// Large blocks take whole pages. Small ones share pages on a real device, so they pay only their size.
bool takes_whole_pages(size_t size) { return size > kDevicePage / 2; }

// Managed memory is resident only where a kernel touches it, and none does.
size_t device_bytes(const Region& region) {
  if (region.kind != RegionKind::kDevice) return 0;
  return round_up(region.size, takes_whole_pages(region.size) ? kDevicePage : kDeviceAlignment);
}

CUresult allocate(CUdeviceptr* out, size_t size, RegionKind kind) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out || size == 0) return CUDA_ERROR_INVALID_VALUE;

  const CUdeviceptr base =
      take_addresses(size, takes_whole_pages(size) ? kDevicePage : kHostPage, Access::kReadWrite);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  const Region region{
      .base = base, .size = size, .kind = kind, .device = context->device, .context = context};
  if (!charge(physical_device(region.device), device_bytes(region))) {
    return_addresses(base, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  add_region(region);
  report_activity(MemoryActivity::Operation::kAllocation, region);
  return succeed_with(out, base);
}

void release(const Region& region) {
  if (region.kind == RegionKind::kRegistered) return;  // the caller's own memory
  // Reported first, or another thread could reuse the address and report that before this.
  report_activity(MemoryActivity::Operation::kRelease, region);
  return_addresses(region.base, region.size);
  if (region.pool) {
    return_to_pool(region.pool, region.size);
  } else {
    refund(physical_device(region.device), device_bytes(region));
  }
}

CUresult release_if_one_of(std::initializer_list<RegionKind> kinds, CUdeviceptr base) {
  if (!base) return CUDA_SUCCESS;
  const std::optional<Region> region = take_region(base, kinds);
  if (!region) return CUDA_ERROR_INVALID_VALUE;
  release(*region);
  return CUDA_SUCCESS;
}

}  // namespace

void simulator::free_memory_of(CUcontext context) {
  for (const Region& region : take_regions_of(context)) release(region);
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t size) { return allocate(out, size, RegionKind::kDevice); }

CUresult cuMemAllocManaged(CUdeviceptr* out, size_t size, unsigned /*flags*/) {
  return allocate(out, size, RegionKind::kManaged);
}

CUresult cuMemAllocPitch(CUdeviceptr* out, size_t* pitch, size_t width, size_t height,
                         unsigned /*element_size*/) {
  if (!pitch) return CUDA_ERROR_INVALID_VALUE;
  *pitch = round_up(width, kDeviceAlignment);
  size_t size = 0;
  if (__builtin_mul_overflow(*pitch, height, &size)) return CUDA_ERROR_OUT_OF_MEMORY;
  return allocate(out, size, RegionKind::kDevice);
}

CUresult cuMemFree(CUdeviceptr base) {
  return release_if_one_of({RegionKind::kDevice, RegionKind::kManaged, RegionKind::kPooled}, base);
}

CUresult cuMemHostAlloc(void** out, size_t size, unsigned /*flags*/) {
  CUdeviceptr base = 0;
  if (const CUresult status = allocate(out ? &base : nullptr, size, RegionKind::kPinned)) return status;
  return succeed_with(out, reinterpret_cast<void*>(base));
}

CUresult cuMemAllocHost(void** out, size_t size) { return cuMemHostAlloc(out, size, 0); }

CUresult cuMemFreeHost(void* base) {
  return release_if_one_of({RegionKind::kPinned}, reinterpret_cast<CUdeviceptr>(base));
}

CUresult cuMemHostRegister(void* host, size_t size, unsigned /*flags*/) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!host || size == 0) return CUDA_ERROR_INVALID_VALUE;
  const auto base = reinterpret_cast<CUdeviceptr>(host);
  const DriverLock lock;
  if (region_containing(base)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  add_region({.base = base,
              .size = size,
              .kind = RegionKind::kRegistered,
              .device = context->device,
              .context = context});
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* host) {
  const bool registered =
      take_region(reinterpret_cast<CUdeviceptr>(host), {RegionKind::kRegistered}).has_value();
  return registered ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned /*flags*/) {
  return succeed_with(out, reinterpret_cast<CUdeviceptr>(host));
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  set_if_given(available, free_bytes_on(physical_device(context->device)));
  return succeed_with(total, settings().capacity);
}
