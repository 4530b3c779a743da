// Allocation and pools, each passed to the driver function that the real runtime uses.
#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

constexpr int kNoDevice = -2;  // cudaInvalidDeviceId

// The fields of cudaPointerAttributes that both major versions have.
struct PointerAttributes {
  enum { kUnregistered, kHost, kDevice, kManaged } type;
  int device;
  CUdeviceptr device_pointer, host_pointer;
};

// cudaPitchedPtr
struct PitchedPointer {
  CUdeviceptr base;
  size_t pitch, width, height;
};

}  // namespace

EXPORT int cudaMalloc(CUdeviceptr* out, size_t size) {
  return IN_CONTEXT(size ? DRIVER(cuMemAlloc)(out, size) : succeed_with(out, 0));
}

EXPORT int cudaMallocManaged(CUdeviceptr* out, size_t size, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuMemAllocManaged)(out, size, flags));
}

EXPORT int cudaMallocPitch(CUdeviceptr* out, size_t* pitch, size_t width, size_t height) {
  return IN_CONTEXT(DRIVER(cuMemAllocPitch)(out, pitch, width, height, 4));
}

EXPORT int cudaMalloc3D(PitchedPointer* out, Extent extent) {
  size_t rows = 0;
  if (!out) return note_status(CUDA_ERROR_INVALID_VALUE);
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows))
    return note_status(CUDA_ERROR_OUT_OF_MEMORY);
  *out = {0, 0, extent.width, extent.height};
  return cudaMallocPitch(&out->base, &out->pitch, extent.width, rows);
}

// A null pointer is passed on too: profilers see cuMemFree(0) on real machines.
EXPORT int cudaFree(CUdeviceptr base) { return IN_CONTEXT(DRIVER(cuMemFree)(base)); }
EXPORT int cudaMemGetInfo(size_t* available, size_t* total) {
  return IN_CONTEXT(DRIVER(cuMemGetInfo)(available, total));
}

EXPORT int cudaHostAlloc(void** out, size_t size, unsigned flags) {
  return IN_CONTEXT(size ? DRIVER(cuMemHostAlloc)(out, size, flags) : succeed_with(out, nullptr));
}

EXPORT int cudaMallocHost(void** out, size_t size) { return cudaHostAlloc(out, size, 0); }
EXPORT int cudaFreeHost(void* base) { return IN_CONTEXT(base ? DRIVER(cuMemFreeHost)(base) : CUDA_SUCCESS); }
EXPORT int cudaHostUnregister(void* base) { return IN_CONTEXT(DRIVER(cuMemHostUnregister)(base)); }

EXPORT int cudaHostRegister(void* base, size_t size, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuMemHostRegister)(base, size, flags));
}

EXPORT int cudaHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuMemHostGetDevicePointer)(out, host, flags));
}

EXPORT int cudaPointerGetAttributes(PointerAttributes* out, CUdeviceptr address) {
  const auto query = DRIVER(cuPointerGetAttribute);
  unsigned type = 0, managed = 0;
  *out = {PointerAttributes::kUnregistered, kNoDevice, 0, address};
  if (query(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS) return 0;
  query(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
  query(&out->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
  out->device_pointer = address;
  if (managed) return succeed_with(&out->type, PointerAttributes::kManaged);
  if (type == CU_MEMORYTYPE_HOST) return succeed_with(&out->type, PointerAttributes::kHost);
  out->host_pointer = 0;
  return succeed_with(&out->type, PointerAttributes::kDevice);
}

EXPORT int cudaMallocAsync(CUdeviceptr* out, size_t size, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemAllocAsync)(out, size, stream));
}

EXPORT int cudaMallocFromPoolAsync(CUdeviceptr* out, size_t size, CUmemoryPool pool, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemAllocFromPoolAsync)(out, size, pool, stream));
}

EXPORT int cudaFreeAsync(CUdeviceptr base, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemFreeAsync)(base, stream));
}

EXPORT int cudaDeviceGetDefaultMemPool(CUmemoryPool* out, int device) {
  return note_status(DRIVER(cuDeviceGetDefaultMemPool)(out, device));
}

EXPORT int cudaDeviceGetMemPool(CUmemoryPool* out, int device) {
  return note_status(DRIVER(cuDeviceGetMemPool)(out, device));
}
EXPORT int cudaDeviceSetMemPool(int device, CUmemoryPool pool) {
  return note_status(DRIVER(cuDeviceSetMemPool)(device, pool));
}
EXPORT int cudaMemPoolDestroy(CUmemoryPool pool) { return note_status(DRIVER(cuMemPoolDestroy)(pool)); }
EXPORT int cudaMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  return note_status(DRIVER(cuMemPoolTrimTo)(pool, keep));
}

EXPORT int cudaMemPoolCreate(CUmemoryPool* out, const CUmemPoolProps* properties) {
  return note_status(DRIVER(cuMemPoolCreate)(out, properties));
}

EXPORT int cudaMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* out) {
  return note_status(DRIVER(cuMemPoolGetAttribute)(pool, attribute, out));
}

EXPORT int cudaMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return note_status(DRIVER(cuMemPoolSetAttribute)(pool, attribute, value));
}
