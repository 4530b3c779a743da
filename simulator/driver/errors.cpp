// The names and descriptions of the errors that this driver returns.
#include "simulator/driver/errors.h"

#include "simulator/common/api.h"
#include "simulator/common/log.h"

using namespace simulator;

namespace {

struct Error {
  CUresult code;
  const char* name;
  const char* text;
};

#define ERROR(code, text) \
  Error { code, #code, text }

constexpr Error kUnknown = ERROR(CUDA_ERROR_UNKNOWN, "unknown error");
constexpr Error kErrors[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for execution on the device"),
    ERROR(CUDA_ERROR_OPERATING_SYSTEM, "OS call failed or operation not supported on this OS"),
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR(CUDA_ERROR_ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"),
    ERROR(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
    ERROR(CUDA_ERROR_NOT_PERMITTED, "operation not permitted"),
    ERROR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    ERROR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "operation failed due to a previous error during capture"),
    ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported by the simulator"),
};

const Error& describe(CUresult code) {
  for (const Error& error : kErrors) {
    if (error.code == code) return error;
  }
  return kUnknown;
}

}  // namespace

CUresult cuGetErrorName(CUresult code, const char** out) { return succeed_with(out, describe(code).name); }
CUresult cuGetErrorString(CUresult code, const char** out) { return succeed_with(out, describe(code).text); }

CUresult simulator::unimplemented(const char* what) {
  simulator_log("unimplemented", what);
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult simulator::unanswered(const char* query) {
  simulator_log("unanswered", query);
  return CUDA_ERROR_NOT_SUPPORTED;
}
