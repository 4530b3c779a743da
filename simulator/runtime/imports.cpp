// Memory that is shared with other processes and APIs, passed to the driver.
#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

EXPORT int cudaIpcGetMemHandle(CUipcMemHandle* out, CUdeviceptr address) {
  return IN_CONTEXT(DRIVER(cuIpcGetMemHandle)(out, address));
}

EXPORT int cudaIpcOpenMemHandle(CUdeviceptr* out, CUipcMemHandle handle, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuIpcOpenMemHandle)(out, handle, flags));
}

EXPORT int cudaIpcCloseMemHandle(CUdeviceptr base) { return IN_CONTEXT(DRIVER(cuIpcCloseMemHandle)(base)); }

EXPORT int cudaMemPoolExportToShareableHandle(void* out, CUmemoryPool pool, CUmemAllocationHandleType type,
                                              unsigned flags) {
  return note_status(DRIVER(cuMemPoolExportToShareableHandle)(out, pool, type, flags));
}

EXPORT int cudaMemPoolImportFromShareableHandle(CUmemoryPool* out, void* handle,
                                                CUmemAllocationHandleType type, unsigned flags) {
  return note_status(DRIVER(cuMemPoolImportFromShareableHandle)(out, handle, type, flags));
}

EXPORT int cudaMemPoolExportPointer(CUmemPoolPtrExportData* out, CUdeviceptr address) {
  return note_status(DRIVER(cuMemPoolExportPointer)(out, address));
}

EXPORT int cudaMemPoolImportPointer(CUdeviceptr* out, CUmemoryPool pool, CUmemPoolPtrExportData* exported) {
  return IN_CONTEXT(DRIVER(cuMemPoolImportPointer)(out, pool, exported));
}

EXPORT int cudaImportExternalMemory(CUexternalMemory* out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* handle) {
  return IN_CONTEXT(DRIVER(cuImportExternalMemory)(out, handle));
}

EXPORT int cudaExternalMemoryGetMappedBuffer(CUdeviceptr* out, CUexternalMemory memory,
                                             const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* buffer) {
  return IN_CONTEXT(DRIVER(cuExternalMemoryGetMappedBuffer)(out, memory, buffer));
}

EXPORT int cudaDestroyExternalMemory(CUexternalMemory memory) {
  return note_status(DRIVER(cuDestroyExternalMemory)(memory));
}
