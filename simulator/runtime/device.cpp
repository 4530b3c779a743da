// Device selection and queries.
#include <mutex>

#include "simulator/common/api.h"
#include "simulator/machine/settings.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

std::mutex retained_mutex;
CUcontext retained[kMaxDevices];

CUresult count_devices(int* out) {
  *out = 0;
  // The driver stays uninitialized when CUDA_VISIBLE_DEVICES hides every device.
  return DRIVER(cuDeviceGetCount)(out) == CUDA_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

}  // namespace

CUresult simulator::select_device(int device) {
  int count = 0;
  if (const CUresult status = count_devices(&count)) return status;
  if (device < 0 || device >= count) return CUDA_ERROR_INVALID_DEVICE;
  const std::lock_guard guard(retained_mutex);
  unsigned flags = 0;
  int active = 0;
  DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active);
  if (retained[device] && !active) {
    DRIVER(cuDevicePrimaryCtxRelease)(device);
    retained[device] = nullptr;
  }
  if (!retained[device]) {
    if (const CUresult status = DRIVER(cuDevicePrimaryCtxRetain)(&retained[device], device)) return status;
  }
  return DRIVER(cuCtxSetCurrent)(retained[device]);
}

CUresult simulator::ensure_device() {
  unsigned version = 0;
  if (DRIVER(cuCtxGetApiVersion)(nullptr, &version) == CUDA_SUCCESS) return CUDA_SUCCESS;
  int device = 0;
  DRIVER(cuCtxGetDevice)(&device);
  return select_device(device);
}

EXPORT int cudaGetDeviceCount(int* out) { return note_status(count_devices(out)); }

// Since CUDA 12, selecting a device creates its context.
EXPORT int cudaSetDevice(int device) { return note_status(select_device(device)); }

EXPORT int cudaGetDevice(int* out) {
  return DRIVER(cuCtxGetDevice)(out) == CUDA_SUCCESS ? 0 : succeed_with(out, 0);
}

EXPORT int cudaDeviceReset() {
  int device = 0;
  cudaGetDevice(&device);
  return note_status(DRIVER(cuDevicePrimaryCtxReset)(device));
}

EXPORT int cudaGetDeviceFlags(unsigned* out) { return succeed_with(out, 0); }
EXPORT int cudaDeviceSynchronize() { return IN_CONTEXT(DRIVER(cuCtxSynchronize)()); }
EXPORT int cudaDeviceGetLimit(size_t* out, CUlimit limit) {
  return IN_CONTEXT(DRIVER(cuCtxGetLimit)(out, limit));
}

EXPORT int cudaDeviceSetLimit(CUlimit limit, size_t value) {
  return IN_CONTEXT(DRIVER(cuCtxSetLimit)(limit, value));
}

EXPORT int cudaDeviceGetAttribute(int* out, CUdevice_attribute attribute, int device) {
  return note_status(DRIVER(cuDeviceGetAttribute)(out, attribute, device));
}

EXPORT int cudaDeviceGetPCIBusId(char* out, int size, int device) {
  return note_status(DRIVER(cuDeviceGetPCIBusId)(out, size, device));
}

EXPORT int cudaDeviceCanAccessPeer(int* out, int device, int peer) {
  return note_status(DRIVER(cuDeviceCanAccessPeer)(out, device, peer));
}
