// Shareable handles: file descriptors whose file describes the memory, so that they work in any process.
#pragma once

#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace simulator {

template <class Description>
CUresult export_description(void* out, CUmemAllocationHandleType type, const Description& description) {
  if (!out || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_INVALID_VALUE;
  const int file = memfd_create("gpumemtrace-shareable", MFD_CLOEXEC);
  if (file < 0) return CUDA_ERROR_OPERATING_SYSTEM;
  if (write(file, &description, sizeof description) != sizeof description) {
    close(file);
    return CUDA_ERROR_OPERATING_SYSTEM;
  }
  *static_cast<int*>(out) = file;
  return CUDA_SUCCESS;
}

// The descriptor is passed as the value of the pointer.
template <class Description>
CUresult import_description(Description* out, void* handle, CUmemAllocationHandleType type) {
  const auto file = static_cast<int>(reinterpret_cast<intptr_t>(handle));
  const bool valid =
      type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && pread(file, out, sizeof *out, 0) == sizeof *out;
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace simulator
