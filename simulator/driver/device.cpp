// What a device says about itself. What does not bear on memory, such as its clocks, is an H100 SXM's.
#include <cstdio>
#include <cstring>

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/identity.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

struct Attribute {
  CUdevice_attribute name;
  int value;
};

// All others are zero.
constexpr Attribute kAttributes[] = {
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 * kKiB},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 * kKiB},
    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 * kMiB},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, INT32_MAX},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 3},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
};

std::array<Attribute, 9> attributes_of_card() {
  const auto [major, minor, threads, blocks, shared_kib] = settings().architecture;
  const int shared = shared_kib * 1024, reserved = major >= 8 ? 1024 : 0;
  return {{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, major},
           {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, minor},
           {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, settings().multiprocessors},
           {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, threads},
           {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, blocks},
           {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared},
           {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, shared - reserved},
           {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, reserved},
           {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, major >= 9}}};
}

}  // namespace

CUresult cuDeviceTotalMem(size_t* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  return succeed_with(out, settings().capacity);
}

CUresult cuDeviceGetName(char* out, int size, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  snprintf(out, size, "%s", settings().name);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  memcpy(out, uuid_of(physical_device(device)).data(), sizeof *out);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* out, int size, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  snprintf(out, size, "0000:%02X:00.0", pci_bus_of(physical_device(device)));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute name, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  if (name == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) return succeed_with(out, pci_bus_of(physical_device(device)));
  for (const Attribute& attribute : attributes_of_card()) {
    if (attribute.name == name) return succeed_with(out, attribute.value);
  }
  for (const Attribute& attribute : kAttributes) {
    if (attribute.name == name) return succeed_with(out, attribute.value);
  }
  return succeed_with(out, 0);
}

CUresult cuDeviceCanAccessPeer(int* out, CUdevice device, CUdevice peer) {
  if (const CUresult status = check_device(device)) return status;
  if (const CUresult status = check_device(peer)) return status;
  return succeed_with(out, device != peer);
}

// CUDA 12's header still declares the first form under the plain name, and CUDA 13's renames it.
#ifdef cuDeviceGetUuid
#undef cuDeviceGetUuid
ALIAS(cuDeviceGetUuid, cuDeviceGetUuid_v2);
#else
ALIAS(cuDeviceGetUuid_v2, cuDeviceGetUuid);
#endif
