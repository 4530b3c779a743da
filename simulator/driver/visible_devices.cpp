// cuInit, which fixes the visible devices.
#include "simulator/driver/visible_devices.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/message.h"
#include "simulator/machine/identity.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

std::atomic<bool> initialized;

std::optional<int> parse_device(std::string_view entry) {
  if (entry.starts_with("GPU-")) return device_with_uuid(entry);
  while (entry.starts_with(' ')) entry.remove_prefix(1);
  int device = -1;
  std::from_chars(entry.data(), entry.data() + entry.size(), device);
  return device >= 0 && device < settings().devices ? std::optional(device) : std::nullopt;
}

struct VisibleDevices {
  std::vector<int> physical;

  VisibleDevices() {
    if (const char* list = getenv("CUDA_VISIBLE_DEVICES")) {
      add_until_bad_entry(list);
    } else {
      for (int device = 0; device < settings().devices; ++device) physical.push_back(device);
    }
  }

  void add_until_bad_entry(std::string_view list) {
    while (!list.empty()) {
      const std::string_view entry = list.substr(0, list.find(','));
      const std::optional<int> device = parse_device(entry);
      if (!device || std::count(physical.begin(), physical.end(), *device) > 0) return;
      physical.push_back(*device);
      list.remove_prefix(std::min(list.size(), entry.size() + 1));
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
