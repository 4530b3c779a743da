// Plain device, managed and pinned allocations.
#include "simulator/driver/memory.h"

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/address_space.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/context.h"
#include "simulator/driver/graph.h"
#include "simulator/driver/graph_memory.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/pages.h"
#include "simulator/driver/pool.h"
#include "simulator/driver/regions.h"
#include "simulator/driver/stream.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

constexpr size_t kDeviceAlignment = 512;

// Large blocks begin a page.
size_t alignment_for(size_t size) { return size > kDevicePage / 2 ? kDevicePage : kHostPage; }

void report_region(MemoryActivity::Operation operation, const Region& region) {
  report(MemoryActivity{operation, region.memory_kind(), region.base, region.size, region.device});
}

// Managed memory costs nothing: it is resident only where a kernel touches it, and none does.
CUresult allocate(CUdeviceptr* out, size_t size, RegionKind kind) {
  const DriverLock lock;
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out || size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult status = check_unsafe_call()) return status;

  const CUdeviceptr base = take_addresses(size, alignment_for(size), Access::kReadWrite);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  if (kind == RegionKind::kDevice && !charge_pages(context->device, base, size)) {
    return_addresses(base, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const bool on_host = kind == RegionKind::kPinned;
  const Region region{.base = base,
                      .size = size,
                      .kind = kind,
                      .layer = on_host ? Layer::kPinned : Layer::kDriver,
                      .device = context->device,
                      .on_host = on_host,
                      .context = context};
  add_region(region);
  report_region(MemoryActivity::Operation::kAllocation, region);
  return succeed_with(out, base);
}

void release(const Region& region) {
  if (region.kind == RegionKind::kRegistered) return;  // the caller's own memory
  return_addresses(region.base, region.size);
  if (region.kind == RegionKind::kDevice) refund_pages(region.device, region.base, region.size);
  if (region.kind == RegionKind::kPooled) {
    return_to_pool(region);
  } else if (region.layer != Layer::kImported) {
    report_region(MemoryActivity::Operation::kRelease, region);
  }
}

CUresult release_if_one_of(std::initializer_list<RegionKind> kinds, CUdeviceptr base) {
  if (!base) return CUDA_SUCCESS;
  const DriverLock lock;
  const std::optional<Region> region = take_region(base, kinds);
  if (!region) return CUDA_ERROR_INVALID_VALUE;
  release(*region);
  return CUDA_SUCCESS;
}

}  // namespace

void simulator::free_memory_of(CUcontext context) {
  const DriverLock lock;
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

// cuMemFree, also where a capture forbids it.
static CUresult free_device_memory(CUdeviceptr base) {
  const DriverLock lock;
  if (free_graph_allocation(base)) return CUDA_SUCCESS;
  return release_if_one_of(
      {RegionKind::kDevice, RegionKind::kManaged, RegionKind::kPooled, RegionKind::kImported}, base);
}

CUresult cuMemFree(CUdeviceptr base) {
  if (const CUresult status = base ? check_unsafe_call() : CUDA_SUCCESS) return status;
  return free_device_memory(base);
}

// Under capture, only a graph's allocation can be freed.
CUresult cuMemFreeAsync(CUdeviceptr base, CUstream stream) {
  CUgraph graph = capturing_graph(stream);
  return graph && base ? add_free_node(graph, base) : free_device_memory(base);
}

CUresult cuMemHostAlloc(void** out, size_t size, unsigned /*flags*/) {
  CUdeviceptr base = 0;
  if (const CUresult status = allocate(out ? &base : nullptr, size, RegionKind::kPinned)) return status;
  return succeed_with(out, reinterpret_cast<void*>(base));
}

CUresult cuMemAllocHost(void** out, size_t size) { return cuMemHostAlloc(out, size, 0); }

CUresult cuMemFreeHost(void* base) {
  if (const CUresult status = check_unsafe_call()) return status;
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
              .layer = Layer::kPinned,
              .device = context->device,
              .on_host = true,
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
