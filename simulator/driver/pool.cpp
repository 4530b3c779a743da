// Stream-ordered allocation. A pool takes device memory in 32 MiB steps, never fragments, and gives
// back what exceeds its release threshold at a synchronization.
#include <algorithm>
#include <list>

#include "simulator/driver/driver.h"

using namespace simulator;

struct CUmemPoolHandle_st {
  int device;
  size_t used = 0, used_high = 0, reserved = 0, reserved_high = 0, threshold = 0;
};

namespace {

constexpr size_t kStep = 32 * kMiB;

struct Pools {
  std::list<CUmemPoolHandle_st> all;
  CUmemoryPool standard[kMaxDevices] = {};
  CUmemoryPool chosen[kMaxDevices] = {};
};
Pools& pools() { return immortal<Pools>(); }

CUmemoryPool new_pool(int device) { return &pools().all.emplace_back(CUmemPoolHandle_st{device}); }

void trim(CUmemPoolHandle_st& pool, size_t keep) {
  if (keep >= pool.reserved) return;
  const size_t target = round_up(std::max(keep, pool.used), kStep);
  refund(physical(pool.device), pool.reserved - target);
  pool.reserved = target;
}

size_t* counter(CUmemoryPool pool, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return &pool->threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return &pool->reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return &pool->reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return &pool->used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return &pool->used_high;
    default:
      return nullptr;  // the reuse policies
  }
}

}  // namespace

void simulator::free_pooled(Region region) {
  reinterpret_cast<CUmemoryPool>(region.owner)->used -= region.size;
  remove_region(region.base);
  return_addresses(region.base, region.size);
}

void simulator::trim_pools() {
  Lock lock;
  for (auto& pool : pools().all) trim(pool, pool.threshold);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* out, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  Lock lock;
  if (!pools().standard[device]) pools().standard[device] = new_pool(device);
  return answer(out, pools().standard[device]);
}

CUresult cuDeviceGetMemPool(CUmemoryPool* out, CUdevice device) {
  Lock lock;
  if (is_device(device) && pools().chosen[device]) return answer(out, pools().chosen[device]);
  return cuDeviceGetDefaultMemPool(out, device);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  Lock lock;
  return is_device(device) ? answer(&pools().chosen[device], pool) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps* properties) {
  Lock lock;
  const int device = properties->location.id;
  return is_device(device) ? answer(out, new_pool(device)) : CUDA_ERROR_INVALID_DEVICE;
}

// The record stays, because allocations may outlive their pool.
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  Lock lock;
  if (pools().chosen[pool->device] == pool) pools().chosen[pool->device] = nullptr;
  trim(*pool, pool->threshold = 0);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  Lock lock;
  trim(*pool, keep);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* out) {
  Lock lock;
  const size_t* value = counter(pool, attribute);
  return value ? answer(static_cast<size_t*>(out), *value) : answer(static_cast<int*>(out), 1);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  Lock lock;
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) pool->threshold = *static_cast<size_t*>(value);
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) pool->reserved_high = pool->reserved;
  if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) pool->used_high = pool->used;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream stream) {
  if (size == 0) return answer(out, 0);
  Lock lock;
  const CUdeviceptr base = take_addresses(size, kHostPage, true);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  const size_t needed = round_up(pool->used + size, kStep);
  if (needed > pool->reserved && !charge(physical(pool->device), needed - pool->reserved)) {
    return_addresses(base, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  pool->used += size;
  pool->reserved = std::max(pool->reserved, needed);
  pool->used_high = std::max(pool->used_high, pool->used);
  pool->reserved_high = std::max(pool->reserved_high, pool->reserved);
  add_region({base, size, Kind::kPooled, pool->device, 0, reinterpret_cast<uint64_t>(pool)});
  return answer(out, base);
}

CUresult cuMemAllocAsync(CUdeviceptr* out, size_t size, CUstream stream) {
  CUmemoryPool pool;
  if (cuDeviceGetMemPool(&pool, current_device()) != CUDA_SUCCESS) return CUDA_ERROR_INVALID_CONTEXT;
  return cuMemAllocFromPoolAsync(out, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr base, CUstream stream) { return cuMemFree(base); }
