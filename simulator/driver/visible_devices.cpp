// cuInit, which fixes the visible devices.
#include "simulator/driver/visible_devices.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/message.h"
#include "simulator/machine/identity.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

std::atomic<bool> initialized;

struct VisibleDevices {
  std::vector<int> physical;

  VisibleDevices() {
    if (const char* list = getenv("CUDA_VISIBLE_DEVICES")) {
      physical = devices_in(list);
    } else {
      for (int device = 0; device < settings().devices; ++device) physical.push_back(device);
    }
  }
};

int device_count() { return static_cast<int>(immortal<VisibleDevices>().physical.size()); }

// The real driver starts a tool such as Nsight in this way.
void start_injected_tool() {
  const char* path = getenv("CUDA_INJECTION64_PATH");
  if (!path || !*path) return;
  void* tool = dlopen(path, RTLD_NOW);
  void* start = tool ? dlsym(tool, "InitializeInjection") : nullptr;
  if (start) {
    reinterpret_cast<int (*)()>(start)();
  } else {
    COMPLAIN("CUDA_INJECTION64_PATH: %s", dlerror());
  }
}

}  // namespace

CUresult simulator::check_device(CUdevice ordinal) {
  if (!initialized) return CUDA_ERROR_NOT_INITIALIZED;
  return ordinal >= 0 && ordinal < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int simulator::physical_device(CUdevice ordinal) { return immortal<VisibleDevices>().physical[ordinal]; }

CUresult cuInit(unsigned /*flags*/) {
  if (device_count() == 0) return CUDA_ERROR_NO_DEVICE;
  if (!initialized.exchange(true)) start_injected_tool();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* out) { return succeed_with(out, kDriverVersion); }

CUresult cuDeviceGetCount(int* out) {
  return initialized ? succeed_with(out, device_count()) : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* out, int ordinal) {
  if (const CUresult status = check_device(ordinal)) return status;
  return succeed_with(out, ordinal);
}
