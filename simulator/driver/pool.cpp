// Stream-ordered allocation. A pool takes device memory in steps, never fragments, and gives back what
// exceeds its release threshold at a synchronization.
#include "simulator/driver/pool.h"

#include <algorithm>
#include <list>

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/address_space.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/regions.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

// What a CUmemoryPool points to.
struct CUmemPoolHandle_st {
  CUdevice device;
  size_t used = 0, used_high = 0, reserved = 0, reserved_high = 0, release_threshold = 0;
};

namespace {

using Pool = CUmemPoolHandle_st;

constexpr size_t kGrowthStep = 32 * kMiB;

struct Pools {
  std::list<Pool> all;
  Pool* defaults[kMaxDevices] = {};
  Pool* chosen[kMaxDevices] = {};

  Pool* add(CUdevice device) { return &all.emplace_back(Pool{.device = device}); }
};

Pools& pools() { return immortal<Pools>(); }

bool take_from(Pool& pool, size_t size) {
  const DriverLock lock;
  const size_t needed = round_up(pool.used + size, kGrowthStep);
  if (needed > pool.reserved && !charge(physical_device(pool.device), needed - pool.reserved)) return false;
  pool.used += size;
  pool.reserved = std::max(pool.reserved, needed);
  pool.used_high = std::max(pool.used_high, pool.used);
  pool.reserved_high = std::max(pool.reserved_high, pool.reserved);
  return true;
}

void trim(Pool& pool, size_t keep) {
  const DriverLock lock;
  if (keep >= pool.reserved) return;
  const size_t target = round_up(std::max(keep, pool.used), kGrowthStep);
  refund(physical_device(pool.device), pool.reserved - target);
  pool.reserved = target;
}

}  // namespace

void simulator::return_to_pool(CUmemoryPool pool, size_t size) {
  const DriverLock lock;
  pool->used -= size;
}

void simulator::trim_pools() {
  const DriverLock lock;
  for (Pool& pool : pools().all) trim(pool, pool.release_threshold);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  if (!pools().defaults[device]) pools().defaults[device] = pools().add(device);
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
  pools().chosen[device] = pool;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps* properties) {
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return CUDA_ERROR_NOT_SUPPORTED;
  if (const CUresult status = check_device(properties->location.id)) return status;
  const DriverLock lock;
  return succeed_with(out, pools().add(properties->location.id));
}

// The record stays, because allocations may outlive their pool.
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  const DriverLock lock;
  if (pools().chosen[pool->device] == pool) pools().chosen[pool->device] = nullptr;
  pool->release_threshold = 0;
  trim(*pool, 0);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  trim(*pool, keep);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* out) {
  const DriverLock lock;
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
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    pool->release_threshold = *static_cast<cuuint64_t*>(value);
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) pool->reserved_high = pool->reserved;
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) pool->used_high = pool->used;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream /*stream*/) {
  if (!out || !pool) return CUDA_ERROR_INVALID_VALUE;
  if (size == 0) return succeed_with(out, 0);
  const CUdeviceptr base = take_addresses(size, kHostPage, Access::kReadWrite);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  if (!take_from(*pool, size)) {
    return_addresses(base, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const Region region{
      .base = base, .size = size, .kind = RegionKind::kPooled, .device = pool->device, .pool = pool};
  add_region(region);
  report_activity(MemoryActivity::Operation::kAllocation, region);
  return succeed_with(out, base);
}

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t size, CUstream stream) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  CUmemoryPool pool = nullptr;
  if (const CUresult status = cuDeviceGetMemPool(&pool, context->device)) return status;
  return cuMemAllocFromPoolAsync(out, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr base, CUstream /*stream*/) { return cuMemFree(base); }
