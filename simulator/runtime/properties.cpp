// cudaGetDeviceProperties. CUDA 13 dropped fields from the middle of cudaDeviceProp, so the structure
// is filled by offset. The offsets for the headers' own major version are checked when compiling.
#include <driver_types.h>

#include <cstddef>
#include <cstring>

#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

// X(field, offset in CUDA 12, offset in CUDA 13, device attribute)
#define FIELDS(X)                                                               \
  X(sharedMemPerBlock, 296, 296, MAX_SHARED_MEMORY_PER_BLOCK)                   \
  X(regsPerBlock, 304, 304, MAX_REGISTERS_PER_BLOCK)                            \
  X(warpSize, 308, 308, WARP_SIZE)                                              \
  X(memPitch, 312, 312, MAX_PITCH)                                              \
  X(maxThreadsPerBlock, 320, 320, MAX_THREADS_PER_BLOCK)                        \
  X(maxThreadsDim[0], 324, 324, MAX_BLOCK_DIM_X)                                \
  X(maxThreadsDim[1], 328, 328, MAX_BLOCK_DIM_Y)                                \
  X(maxThreadsDim[2], 332, 332, MAX_BLOCK_DIM_Z)                                \
  X(maxGridSize[0], 336, 336, MAX_GRID_DIM_X)                                   \
  X(maxGridSize[1], 340, 340, MAX_GRID_DIM_Y)                                   \
  X(maxGridSize[2], 344, 344, MAX_GRID_DIM_Z)                                   \
  X(totalConstMem, 352, 352, TOTAL_CONSTANT_MEMORY)                             \
  X(major, 360, 360, COMPUTE_CAPABILITY_MAJOR)                                  \
  X(minor, 364, 364, COMPUTE_CAPABILITY_MINOR)                                  \
  X(textureAlignment, 368, 368, TEXTURE_ALIGNMENT)                              \
  X(multiProcessorCount, 388, 384, MULTIPROCESSOR_COUNT)                        \
  X(canMapHostMemory, 400, 392, CAN_MAP_HOST_MEMORY)                            \
  X(concurrentKernels, 576, 560, CONCURRENT_KERNELS)                            \
  X(pciBusID, 584, 568, PCI_BUS_ID)                                             \
  X(asyncEngineCount, 600, 584, ASYNC_ENGINE_COUNT)                             \
  X(unifiedAddressing, 604, 588, UNIFIED_ADDRESSING)                            \
  X(memoryBusWidth, 612, 592, GLOBAL_MEMORY_BUS_WIDTH)                          \
  X(l2CacheSize, 616, 596, L2_CACHE_SIZE)                                       \
  X(maxThreadsPerMultiProcessor, 624, 604, MAX_THREADS_PER_MULTIPROCESSOR)      \
  X(streamPrioritiesSupported, 628, 608, STREAM_PRIORITIES_SUPPORTED)           \
  X(sharedMemPerMultiprocessor, 640, 624, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) \
  X(regsPerMultiprocessor, 648, 632, MAX_REGISTERS_PER_MULTIPROCESSOR)          \
  X(managedMemory, 652, 636, MANAGED_MEMORY)                                    \
  X(cooperativeLaunch, 688, 668, COOPERATIVE_LAUNCH)                            \
  X(sharedMemPerBlockOptin, 696, 672, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)        \
  X(maxBlocksPerMultiProcessor, 712, 688, MAX_BLOCKS_PER_MULTIPROCESSOR)        \
  X(reservedSharedMemPerBlock, 720, 696, RESERVED_SHARED_MEMORY_PER_BLOCK)      \
  X(hostRegisterSupported, 728, 704, HOST_REGISTER_SUPPORTED)                   \
  X(memoryPoolsSupported, 744, 720, MEMORY_POOLS_SUPPORTED)                     \
  X(clusterLaunch, 772, 748, CLUSTER_LAUNCH)

using namespace simulator;

namespace {

constexpr size_t for_major(int major, size_t in12, size_t in13) { return major < 13 ? in12 : in13; }
// CUDA 11's structure is the beginning of CUDA 12's.
constexpr size_t size_for(int major) { return major == 11 ? 728 : for_major(major, 1032, 1008); }

constexpr size_t kNameSize = 256, kUuidOffset = 256, kTotalMemoryOffset = 288;

constexpr int kHeaderMajor = CUDA_VERSION / 1000;
#define CHECK(field, in12, in13, attribute) \
  static_assert(offsetof(cudaDeviceProp, field) == for_major(kHeaderMajor, in12, in13));
FIELDS(CHECK)
static_assert(sizeof(cudaDeviceProp) == size_for(kHeaderMajor));
static_assert(offsetof(cudaDeviceProp, uuid) == kUuidOffset);
static_assert(offsetof(cudaDeviceProp, totalGlobalMem) == kTotalMemoryOffset);

struct Field {
  size_t offset;
  CUdevice_attribute attribute;
};

#define FIELD(field, in12, in13, attribute) \
  {for_major(CUDA_MAJOR, in12, in13), CU_DEVICE_ATTRIBUTE_##attribute},
constexpr Field kFields[] = {FIELDS(FIELD)};

}  // namespace

EXPORT int cudaGetDeviceProperties(char* out, int device) {
  memset(out, 0, size_for(CUDA_MAJOR));
  if (const CUresult status =
          DRIVER(cuDeviceTotalMem)(reinterpret_cast<size_t*>(out + kTotalMemoryOffset), device)) {
    return note_status(status);
  }
  DRIVER(cuDeviceGetName)(out, kNameSize, device);
  DRIVER(cuDeviceGetUuid)(reinterpret_cast<CUuuid*>(out + kUuidOffset), device);
  // On a little-endian machine, an int also fills a zeroed size_t field correctly.
  for (const auto& field : kFields) {
    if (field.offset >= size_for(CUDA_MAJOR)) continue;
    DRIVER(cuDeviceGetAttribute)(reinterpret_cast<int*>(out + field.offset), field.attribute, device);
  }
  return 0;
}

#if CUDA_MAJOR == 12
ALIAS(cudaGetDeviceProperties_v2, cudaGetDeviceProperties);
#endif
