// The visible devices and their attributes, which are those of a Hopper card.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "simulator/driver/driver.h"

using namespace simulator;

namespace {

// CUDA_VISIBLE_DEVICES counts up to its first invalid entry. It is read at first use, not at load.
struct Visible {
  std::vector<int> devices;
  Visible() {
    const char* text = getenv("CUDA_VISIBLE_DEVICES");
    for (int device = 0; !text && device < settings().devices; ++device) devices.push_back(device);
    while (text && *text) {
      char* end;
      const long device = strtol(text, &end, 10);
      if (end == text || device < 0 || device >= settings().devices || devices.size() == kMaxDevices) break;
      devices.push_back(device);
      text = *end == ',' ? end + 1 : nullptr;
    }
  }
};

const struct {
  CUdevice_attribute attribute;
  int value;
} kAttributes[] = {
#define ENTRY(name, value) {CU_DEVICE_ATTRIBUTE_##name, value}
    ENTRY(COMPUTE_CAPABILITY_MAJOR, 9),
    ENTRY(COMPUTE_CAPABILITY_MINOR, 0),
    ENTRY(MULTIPROCESSOR_COUNT, 132),
    ENTRY(WARP_SIZE, 32),
    ENTRY(MAX_THREADS_PER_BLOCK, 1024),
    ENTRY(MAX_THREADS_PER_MULTIPROCESSOR, 2048),
    ENTRY(MAX_BLOCKS_PER_MULTIPROCESSOR, 32),
    ENTRY(MAX_BLOCK_DIM_X, 1024),
    ENTRY(MAX_BLOCK_DIM_Y, 1024),
    ENTRY(MAX_BLOCK_DIM_Z, 64),
    ENTRY(MAX_GRID_DIM_X, INT32_MAX),
    ENTRY(MAX_GRID_DIM_Y, 65535),
    ENTRY(MAX_GRID_DIM_Z, 65535),
    ENTRY(MAX_REGISTERS_PER_BLOCK, 65536),
    ENTRY(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
    ENTRY(MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10),
    ENTRY(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10),
    ENTRY(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 << 10),
    ENTRY(RESERVED_SHARED_MEMORY_PER_BLOCK, 1 << 10),
    ENTRY(TOTAL_CONSTANT_MEMORY, 64 << 10),
    ENTRY(L2_CACHE_SIZE, 50 << 20),
    ENTRY(MAX_PITCH, INT32_MAX),
    ENTRY(TEXTURE_ALIGNMENT, 512),
    ENTRY(CLOCK_RATE, 1980000),
    ENTRY(MEMORY_CLOCK_RATE, 2619000),
    ENTRY(GLOBAL_MEMORY_BUS_WIDTH, 5120),
    ENTRY(ASYNC_ENGINE_COUNT, 3),
    ENTRY(CAN_MAP_HOST_MEMORY, 1),
    ENTRY(CLUSTER_LAUNCH, 1),
    ENTRY(CONCURRENT_KERNELS, 1),
    ENTRY(COOPERATIVE_LAUNCH, 1),
    ENTRY(HOST_REGISTER_SUPPORTED, 1),
    ENTRY(MANAGED_MEMORY, 1),
    ENTRY(MEMORY_POOLS_SUPPORTED, 1),
    ENTRY(STREAM_PRIORITIES_SUPPORTED, 1),
    ENTRY(UNIFIED_ADDRESSING, 1),
    ENTRY(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
#undef ENTRY
};

int device_count() { return immortal<Visible>().devices.size(); }

}  // namespace

bool simulator::is_device(int device) { return device >= 0 && device < device_count(); }
int simulator::physical(int device) { return immortal<Visible>().devices[device]; }

CUresult cuInit(unsigned flags) { return device_count() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDriverGetVersion(int* out) { return answer(out, kDriverVersion); }
CUresult cuDeviceGetCount(int* out) { return answer(out, device_count()); }

CUresult cuDeviceGet(CUdevice* out, int ordinal) {
  return is_device(ordinal) ? answer(out, ordinal) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceTotalMem(size_t* out, CUdevice device) {
  return is_device(device) ? answer(out, settings().capacity) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* out, int size, CUdevice device) {
  snprintf(out, size, "%s", kDeviceName);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* out, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  memset(out, bus_of(physical(device)), sizeof *out);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* out, int size, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  snprintf(out, size, "0000:%02X:00.0", bus_of(physical(device)));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute attribute, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  if (attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) return answer(out, bus_of(physical(device)));
  for (const auto& entry : kAttributes) {
    if (entry.attribute == attribute) return answer(out, entry.value);
  }
  return answer(out, 0);
}

CUresult cuDeviceCanAccessPeer(int* out, CUdevice device, CUdevice peer) {
  return answer(out, device != peer);
}
