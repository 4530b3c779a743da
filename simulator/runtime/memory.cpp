// Allocation, pools and copies, each passed to the driver function that the real runtime uses.
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

// The fields of cudaPointerAttributes that both major versions have.
struct PointerAttributes {
  enum { kUnregistered, kHost, kDevice, kManaged } type;
  int device;
  CUdeviceptr device_pointer, host_pointer;
};

}  // namespace

API cudaMalloc(CUdeviceptr* out, size_t size) {
  return IN_CONTEXT(size ? DRIVER(cuMemAlloc)(out, size) : give(out, 0));
}

API cudaMallocManaged(CUdeviceptr* out, size_t size, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuMemAllocManaged)(out, size, flags));
}

API cudaMallocPitch(CUdeviceptr* out, size_t* pitch, size_t width, size_t height) {
  return IN_CONTEXT(DRIVER(cuMemAllocPitch)(out, pitch, width, height, 4));
}

API cudaFree(CUdeviceptr base) { return IN_CONTEXT(base ? DRIVER(cuMemFree)(base) : CUDA_SUCCESS); }
API cudaMemGetInfo(size_t* available, size_t* total) {
  return IN_CONTEXT(DRIVER(cuMemGetInfo)(available, total));
}

API cudaHostAlloc(void** out, size_t size, unsigned flags) {
  return IN_CONTEXT(size ? DRIVER(cuMemHostAlloc)(out, size, flags) : give(out, nullptr));
}

API cudaMallocHost(void** out, size_t size) { return cudaHostAlloc(out, size, 0); }
API cudaFreeHost(void* base) { return IN_CONTEXT(base ? DRIVER(cuMemFreeHost)(base) : CUDA_SUCCESS); }
API cudaHostUnregister(void* base) { return IN_CONTEXT(DRIVER(cuMemHostUnregister)(base)); }

API cudaHostRegister(void* base, size_t size, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuMemHostRegister)(base, size, flags));
}

API cudaHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuMemHostGetDevicePointer)(out, host, flags));
}

API cudaPointerGetAttributes(PointerAttributes* out, CUdeviceptr address) {
  const auto query = DRIVER(cuPointerGetAttribute);
  unsigned type, managed;
  *out = {PointerAttributes::kUnregistered, -2, 0, address};
  if (query(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS) return 0;
  query(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
  query(&out->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
  out->device_pointer = address;
  if (managed) return give(&out->type, PointerAttributes::kManaged);
  if (type == CU_MEMORYTYPE_HOST) return give(&out->type, PointerAttributes::kHost);
  out->host_pointer = 0;
  return give(&out->type, PointerAttributes::kDevice);
}

API cudaMallocAsync(CUdeviceptr* out, size_t size, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemAllocAsync)(out, size, stream));
}

API cudaMallocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemAllocFromPoolAsync)(out, size, pool, stream));
}

API cudaFreeAsync(CUdeviceptr base, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemFreeAsync)(base, stream));
}

API cudaDeviceGetDefaultMemPool(CUmemoryPool* out, int device) {
  return record(DRIVER(cuDeviceGetDefaultMemPool)(out, device));
}

API cudaDeviceGetMemPool(CUmemoryPool* out, int device) {
  return record(DRIVER(cuDeviceGetMemPool)(out, device));
}
API cudaDeviceSetMemPool(int device, CUmemoryPool pool) {
  return record(DRIVER(cuDeviceSetMemPool)(device, pool));
}
API cudaMemPoolDestroy(CUmemoryPool pool) { return record(DRIVER(cuMemPoolDestroy)(pool)); }
API cudaMemPoolTrimTo(CUmemoryPool pool, size_t keep) { return record(DRIVER(cuMemPoolTrimTo)(pool, keep)); }

API cudaMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps* properties) {
  return record(DRIVER(cuMemPoolCreate)(out, properties));
}

API cudaMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* out) {
  return record(DRIVER(cuMemPoolGetAttribute)(pool, attribute, out));
}

API cudaMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return record(DRIVER(cuMemPoolSetAttribute)(pool, attribute, value));
}

API cudaMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size, int kind) {
  return IN_CONTEXT(DRIVER(cuMemcpy)(to, from, size));
}

API cudaMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, int kind, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemcpyAsync)(to, from, size, stream));
}

API cudaMemcpyPeer(CUdeviceptr to, int to_device, CUdeviceptr from, int from_device, size_t size) {
  return IN_CONTEXT(DRIVER(cuMemcpy)(to, from, size));
}
ALIAS(cudaMemcpyPeerAsync, cudaMemcpyPeer);

// Only a gapless rectangle is really copied.
API cudaMemcpy2D(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch, size_t width,
                 size_t height) {
  const bool gapless = height == 1 || (to_pitch == width && from_pitch == width);
  return IN_CONTEXT(DRIVER(cuMemcpy)(to, from, gapless ? width * height : 0));
}
ALIAS(cudaMemcpy2DAsync, cudaMemcpy2D);

API cudaMemset(CUdeviceptr to, int value, size_t size) {
  return IN_CONTEXT(DRIVER(cuMemsetD8)(to, value, size));
}

API cudaMemsetAsync(CUdeviceptr to, int value, size_t size, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemsetD8Async)(to, value, size, stream));
}
