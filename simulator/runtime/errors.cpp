// The last error, and the names of errors.
#include <utility>

#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

EXPORT int cudaGetLastError() { return std::exchange(last_runtime_error(), 0); }
EXPORT int cudaPeekAtLastError() { return last_runtime_error(); }

EXPORT const char* cudaGetErrorString(CUresult code) {
  const char* text = nullptr;
  DRIVER(cuGetErrorString)(code, &text);
  return text;
}

EXPORT const char* cudaGetErrorName(CUresult code) {
  switch (code) {
    case CUDA_SUCCESS:
      return "cudaSuccess";
    case CUDA_ERROR_INVALID_VALUE:
      return "cudaErrorInvalidValue";
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "cudaErrorMemoryAllocation";
    case CUDA_ERROR_NO_DEVICE:
      return "cudaErrorNoDevice";
    case CUDA_ERROR_INVALID_DEVICE:
      return "cudaErrorInvalidDevice";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      return "cudaErrorNoKernelImageForDevice";
    case CUDA_ERROR_NOT_SUPPORTED:
      return "cudaErrorNotSupported";
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
      return "cudaErrorStreamCaptureUnsupported";
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
      return "cudaErrorStreamCaptureInvalidated";
    default:
      return "cudaErrorUnknown";
  }
}
