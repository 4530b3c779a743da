// Kernel registration and launches, which compiler-generated code calls. No kernel runs.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

struct Dim3 {
  unsigned x, y, z;
};

struct LaunchShape {
  Dim3 grid, block;
  size_t shared;
  CUstream stream;
};
thread_local LaunchShape pending;

// The head of cudaFuncAttributes, which is the same in both major versions.
struct FunctionAttributes {
  size_t shared_bytes, constant_bytes, local_bytes;
  int max_threads, registers, ptx_version, binary_version, cache_mode, max_dynamic_shared_bytes;
  char rest[96];
};
static_assert(sizeof(FunctionAttributes) == 144);

// These CUB kernels produce the count by which nonzero, boolean indexing and unique size their results.
// Left alone, the count would be whatever its block last held, so a launch sets it to zero.
const struct {
  const char* name;
  int count_argument;
} kCountingKernels[] = {{"DeviceReduceSingleTileKernel", 1}, {"DeviceCompactInitKernel", 2}};

struct Counters {
  std::mutex mutex;
  std::unordered_map<const void*, int> argument_of;
};

void clear_count(const void* function, void** arguments) {
  Counters& counters = immortal<Counters>();
  std::lock_guard guard(counters.mutex);
  const auto found = counters.argument_of.find(function);
  if (found == counters.argument_of.end()) return;
  CUdeviceptr count, base;
  size_t size;
  memcpy(&count, arguments[found->second], sizeof count);
  // The argument may be an iterator rather than a pointer.
  if (DRIVER(cuMemGetAddressRange)(&base, &size, count) != CUDA_SUCCESS) return;
  DRIVER(cuMemsetD8)(count, 0, std::min<size_t>(sizeof(int64_t), base + size - count));
}

}  // namespace

extern "C" void** __cudaRegisterFatBinary(void* binary) {
  static void* handle;
  return &handle;
}

extern "C" void __cudaRegisterFunction(void** binary, const void* function, const char*, const char* name) {
  for (const auto& kernel : kCountingKernels) {
    if (!strstr(name, kernel.name)) continue;
    std::lock_guard guard(immortal<Counters>().mutex);
    immortal<Counters>().argument_of[function] = kernel.count_argument;
  }
}

API __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, CUstream stream) {
  return give(&pending, LaunchShape{grid, block, shared, stream});
}

API __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared, CUstream* stream) {
  give(grid, pending.grid);
  give(block, pending.block);
  give(shared, pending.shared);
  return give(stream, pending.stream);
}

API cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments) {
  clear_count(function, arguments);
  return record(ensure_context());
}
ALIAS(cudaLaunchCooperativeKernel, cudaLaunchKernel);

API cudaLaunchKernelExC(const void* configuration, const void* function, void** arguments) {
  return cudaLaunchKernel(function, {}, {}, arguments);
}

// CUDA 13's compiler launches through this pair.
API __cudaGetKernel(const void** out, const void* function) { return give(out, function); }
ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
ALIAS(cudaGetKernel, __cudaGetKernel);
ALIAS(cudaGetFuncBySymbol, __cudaGetKernel);

// A device variable's host twin stands in for it.
API cudaGetSymbolAddress(const void** out, const void* symbol) { return give(out, symbol); }

// CUB picks its tuning, and with it the size of its scratch memory, by ptx_version.
API cudaFuncGetAttributes(FunctionAttributes* out, CUfunction function) {
  const auto query = DRIVER(cuFuncGetAttribute);
  *out = {};
  query(&out->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
  query(&out->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  query(&out->ptx_version, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
  query(&out->binary_version, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
  query(&out->max_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
  return record(ensure_context());
}

API cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction function, int threads, size_t shared) {
  return IN_CONTEXT(DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(out, function, threads, shared));
}
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cudaOccupancyMaxActiveBlocksPerMultiprocessor);
