// Stream-ordered allocation. A pool takes device memory in steps, never fragments, and gives back what
// exceeds its release threshold at a synchronization.
#include "simulator/driver/pool.h"

#include <algorithm>
#include <list>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/address_space.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/context.h"
#include "simulator/driver/errors.h"
#include "simulator/driver/graph.h"
#include "simulator/driver/location.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/shareable.h"
#include "simulator/driver/stream.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

// What a CUmemoryPool points to.
struct CUmemPoolHandle_st {
  CUdevice device;
  bool on_host = false, imported = false, destroyed = false;
  size_t used = 0, used_high = 0, reserved = 0, reserved_high = 0, release_threshold = 0;
};

namespace {

using Pool = CUmemPoolHandle_st;

constexpr size_t kGrowthStep = 32 * kMiB;

PoolState state_of(const Pool& pool) {
  return {reinterpret_cast<uint64_t>(&pool), pool.reserved, pool.used, pool.release_threshold, pool.imported};
}

void report_pool(PoolActivity::Operation operation, const Pool& pool, size_t keep = 0) {
  report(PoolActivity{operation, state_of(pool), keep, pool.device});
}

void report_region(MemoryActivity::Operation operation, const Region& region) {
  report(MemoryActivity{operation, region.memory_kind(), region.base, region.size, region.device,
                        state_of(*region.pool)});
}

struct Pools {
  std::list<Pool> all;
  Pool* defaults[kMaxDevices] = {};
  Pool* chosen[kMaxDevices] = {};

  Pool* add(const Pool& pool) {
    report_pool(PoolActivity::Operation::kCreated, all.emplace_back(pool));
    return &all.back();
  }
};

Pools& pools() { return immortal<Pools>(); }

bool is_usable(const Pool* pool) { return pool && !pool->destroyed; }

bool take_from(Pool& pool, size_t size) {
  const size_t needed = std::max(pool.reserved, round_up(pool.used + size, kGrowthStep));
  if (!pool.on_host && !charge(physical_device(pool.device), needed - pool.reserved)) return false;
  pool.used += size;
  pool.reserved = needed;
  pool.used_high = std::max(pool.used_high, pool.used);
  pool.reserved_high = std::max(pool.reserved_high, pool.reserved);
  return true;
}

// Whether anything was given back.
bool trim(Pool& pool, size_t keep) {
  if (keep >= pool.reserved) return false;
  const size_t excess = pool.reserved - round_up(std::max(keep, pool.used), kGrowthStep);
  if (!pool.on_host) refund(physical_device(pool.device), excess);
  pool.reserved -= excess;
  return excess > 0;
}

void end_if_empty(Pool& pool) {
  if (pool.used > 0) return;
  trim(pool, 0);
  report_pool(PoolActivity::Operation::kDestroyed, pool);
}

}  // namespace

void simulator::return_to_pool(const Region& region) {
  const DriverLock lock;
  region.pool->used -= region.size;
  report_region(MemoryActivity::Operation::kRelease, region);
  if (region.pool->destroyed) end_if_empty(*region.pool);
}

void simulator::trim_pools() {
  const DriverLock lock;
  for (Pool& pool : pools().all) {
    if (!pool.destroyed && trim(pool, pool.release_threshold)) {
      report_pool(PoolActivity::Operation::kTrimmed, pool, pool.release_threshold);
    }
  }
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  if (!pools().defaults[device]) pools().defaults[device] = pools().add({.device = device});
  return succeed_with(out, pools().defaults[device]);
}

CUresult cuDeviceGetMemPool(CUmemoryPool* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  Pool* chosen = pools().chosen[device];
  return chosen ? succeed_with(out, chosen) : cuDeviceGetDefaultMemPool(out, device);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  if (!is_usable(pool) || pool->on_host || pool->imported) return CUDA_ERROR_INVALID_VALUE;
  if (pool->device != device) return CUDA_ERROR_INVALID_DEVICE;
  pools().chosen[device] = pool;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps* properties) {
  if (!out || !properties) return CUDA_ERROR_INVALID_VALUE;
  if (properties->allocType > CU_MEM_ALLOCATION_TYPE_PINNED)
    return unimplemented("cuMemPoolCreate (managed memory)");
  if (properties->location.type == CU_MEM_LOCATION_TYPE_INVALID) return CUDA_ERROR_INVALID_VALUE;
  const bool on_host = !device_at(properties->location);
  const CUdevice device = device_at(properties->location).value_or(0);
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  return succeed_with(out, pools().add({.device = device, .on_host = on_host}));
}

// The record stays, and so does the memory until the last allocation is freed.
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  const DriverLock lock;
  if (!is_usable(pool) || pool == pools().defaults[pool->device]) return CUDA_ERROR_INVALID_VALUE;
  if (pools().chosen[pool->device] == pool) pools().chosen[pool->device] = nullptr;
  pool->destroyed = true;
  end_if_empty(*pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  if (const CUresult status = check_unsafe_call()) return status;
  const DriverLock lock;
  if (!is_usable(pool)) return CUDA_ERROR_INVALID_VALUE;
  trim(*pool, keep);
  report_pool(PoolActivity::Operation::kTrimmed, *pool, keep);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolExportToShareableHandle(void* out, CUmemoryPool pool, CUmemAllocationHandleType type,
                                          unsigned long long /*flags*/) {
  const DriverLock lock;
  return is_usable(pool) ? export_description(out, type, pool->on_host) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* out, void* handle, CUmemAllocationHandleType type,
                                            unsigned long long /*flags*/) {
  char on_host = 0;
  if (const CUresult status = import_description(&on_host, handle, type)) return status;
  const DriverLock lock;
  CUcontext context = current_context();
  return succeed_with(
      out, pools().add({.device = context ? context->device : 0, .on_host = on_host != 0, .imported = true}));
}

// NVIDIA does not list the calls that a capture forbids. This one is taken to be among them, to be safe.
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* out) {
  if (const CUresult status = check_unsafe_call()) return status;
  const DriverLock lock;
  if (!is_usable(pool)) return CUDA_ERROR_INVALID_VALUE;
  auto* bytes = static_cast<cuuint64_t*>(out);
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return succeed_with(bytes, pool->release_threshold);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return succeed_with(bytes, pool->reserved);
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return succeed_with(bytes, pool->reserved_high);
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return succeed_with(bytes, pool->used);
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return succeed_with(bytes, pool->used_high);
    default:  // the policies of reuse, which are all on
      return succeed_with(static_cast<int*>(out), 1);
  }
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  const DriverLock lock;
  if (!is_usable(pool)) return CUDA_ERROR_INVALID_VALUE;
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    pool->release_threshold = *static_cast<cuuint64_t*>(value);
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) pool->reserved_high = pool->reserved;
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) pool->used_high = pool->used;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream stream) {
  const DriverLock lock;
  if (!out || !is_usable(pool)) return CUDA_ERROR_INVALID_VALUE;
  if (pool->imported) return CUDA_ERROR_NOT_PERMITTED;
  if (size == 0) return succeed_with(out, 0);
  if (CUgraph graph = capturing_graph(stream)) {
    return pool->on_host ? unimplemented("cuMemAllocFromPoolAsync (host memory in a capture)")
                         : add_allocation_node(graph, out, size, pool->device);
  }
  const CUdeviceptr base = take_addresses(size, kHostPage, Access::kReadWrite);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  if (!take_from(*pool, size)) {
    return_addresses(base, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const Region region{.base = base,
                      .size = size,
                      .kind = RegionKind::kPooled,
                      .layer = pool->on_host ? Layer::kPinned : Layer::kDriver,
                      .device = pool->device,
                      .on_host = pool->on_host,
                      .pool = pool};
  add_region(region);
  report_region(MemoryActivity::Operation::kAllocation, region);
  return succeed_with(out, base);
}

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t size, CUstream stream) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  CUmemoryPool pool = nullptr;
  if (const CUresult status = cuDeviceGetMemPool(&pool, context->device)) return status;
  return cuMemAllocFromPoolAsync(out, size, pool, stream);
}
