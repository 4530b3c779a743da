// Device selection, errors, versions and driver entry points.
#include <mutex>
#include <utility>

#include "simulator/machine/machine.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

thread_local int last_error;

int activate(int device) {
  static std::mutex mutex;
  static CUcontext retained[kMaxDevices];
  if (device < 0 || device >= kMaxDevices) return CUDA_ERROR_INVALID_DEVICE;
  std::lock_guard guard(mutex);
  if (!retained[device]) {
    if (const int status = DRIVER(cuDevicePrimaryCtxRetain)(&retained[device], device)) return status;
  }
  return DRIVER(cuCtxSetCurrent)(retained[device]);
}

}  // namespace

int simulator::record(int status) {
  if (status) last_error = status;
  return status;
}

int simulator::ensure_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent)(&context);
  return context ? 0 : activate(0);
}

API cudaGetLastError() { return std::exchange(last_error, 0); }
API cudaPeekAtLastError() { return last_error; }

extern "C" const char* cudaGetErrorString(CUresult code) {
  const char* text;
  DRIVER(cuGetErrorString)(code, &text);
  return text;
}

extern "C" const char* cudaGetErrorName(CUresult code) {
  switch (code) {
    case CUDA_SUCCESS:
      return "cudaSuccess";
    case CUDA_ERROR_INVALID_VALUE:
      return "cudaErrorInvalidValue";
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "cudaErrorMemoryAllocation";
    case CUDA_ERROR_INVALID_DEVICE:
      return "cudaErrorInvalidDevice";
    case CUDA_ERROR_NOT_SUPPORTED:
      return "cudaErrorNotSupported";
    default:
      return "cudaErrorUnknown";
  }
}

API cudaRuntimeGetVersion(int* out) { return give(out, kRuntimeVersion); }
API cudaDriverGetVersion(int* out) { return DRIVER(cuDriverGetVersion)(out); }

API cudaGetDeviceCount(int* out) {
  DRIVER(cuDeviceGetCount)(out);
  return record(*out ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE);
}

// Since CUDA 12, selecting a device creates its context.
API cudaSetDevice(int device) { return record(activate(device)); }
API cudaGetDevice(int* out) { return DRIVER(cuCtxGetDevice)(out) == CUDA_SUCCESS ? 0 : give(out, 0); }
API cudaGetDeviceFlags(unsigned* out) { return give(out, 0); }
API cudaDeviceSynchronize() { return IN_CONTEXT(DRIVER(cuCtxSynchronize)()); }
API cudaDeviceGetLimit(size_t* out, CUlimit limit) { return IN_CONTEXT(DRIVER(cuCtxGetLimit)(out, limit)); }

API cudaDeviceGetAttribute(int* out, CUdevice_attribute attribute, int device) {
  return record(DRIVER(cuDeviceGetAttribute)(out, attribute, device));
}

API cudaDeviceGetPCIBusId(char* out, int size, int device) {
  return record(DRIVER(cuDeviceGetPCIBusId)(out, size, device));
}

API cudaDeviceCanAccessPeer(int* out, int device, int peer) {
  return record(DRIVER(cuDeviceCanAccessPeer)(out, device, peer));
}

API cudaGetDriverEntryPointByVersion(const char* name, void** out, unsigned version, unsigned long long flags,
                                     CUdriverProcAddressQueryResult* result) {
  const int status = get_proc_address()(name, out, version, flags, result);
  if (!*out) fprintf(stderr, "gpumemtrace simulator: the driver has no entry point %s\n", name);
  return record(status);
}

API cudaGetDriverEntryPoint(const char* name, void** out, unsigned long long flags,
                            CUdriverProcAddressQueryResult* result) {
  return cudaGetDriverEntryPointByVersion(name, out, kRuntimeVersion, flags, result);
}
