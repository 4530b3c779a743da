// Kernel registration and launches, which compiler-generated code calls. No kernel runs.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/log.h"
#include "simulator/machine/activity.h"
#include "simulator/machine/python.h"
#include "simulator/machine/values.h"
#include "simulator/runtime/fat_binary.h"
#include "simulator/runtime/missing_code.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

// Also the head of cudaLaunchConfig_t.
struct LaunchShape {
  Dim3 grid, block;
  size_t shared_bytes;
  CUstream stream;
};
thread_local LaunchShape pushed_shape;

// cudaFuncAttributes, of which the fields that are filled are the same in all major versions.
struct FunctionAttributes {
  size_t shared_bytes, constant_bytes, local_bytes;
  int max_threads, registers, ptx_version, binary_version, cache_mode, max_dynamic_shared_bytes;
  char rest[CUDA_MAJOR == 11 ? 8 : 96];
};
static_assert(sizeof(FunctionAttributes) == (CUDA_MAJOR == 11 ? 56 : 144));

struct CountingKernel {
  const char* name;
  int count_argument;
};

// These CUB kernels produce the count by which nonzero, boolean indexing and unique size their results.
// Left alone, the count would be whatever its block last held, so a launch sets it: to zero, if it is not
// known.
constexpr CountingKernel kCountingKernels[] = {{"DeviceReduceSingleTileKernel", 1},
                                               {"DeviceCompactInitKernel", 2}};

struct Kernel {
  const char* name = "unregistered kernel";
  const void* binary = nullptr;
  bool lacks_code = false;
  CUfunction function = nullptr;
  int count_argument = -1;
  bool is_pytorchs = false;
};

// By a kernel's twin on the host, or by its handle. A program registers thousands and launches few, so the
// driver hears of one only when it is used.
class Kernels {
 public:
  void add(const void* key, const Kernel& kernel) {
    const std::lock_guard guard(mutex_);
    kernels_[key] = kernel;
  }

  Kernel find(const void* key) {
    const std::lock_guard guard(mutex_);
    Kernel& kernel = kernels_[key];
    if (kernel.function) return kernel;
    kernel.lacks_code = lacks_code(kernel.binary);
    DRIVER(cuModuleGetFunction)(&kernel.function, nullptr, kernel.name);
    Dl_info file{};
    kernel.is_pytorchs = dladdr(key, &file) && strstr(file.dli_fname, "/libtorch_cuda");
    for (const CountingKernel& counting : kCountingKernels) {
      if (strstr(kernel.name, counting.name)) kernel.count_argument = counting.count_argument;
    }
    return kernels_[kernel.function] = kernel;
  }

  const void* binary_of(const void* key) {
    const std::lock_guard guard(mutex_);
    const auto kernel = kernels_.find(key);
    return kernel == kernels_.end() ? nullptr : kernel->second.binary;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, Kernel> kernels_;
};

// The host reads a count at once, or after the kernel that completes it. An embedding's backward pass leaves
// its own on the device, for the kernels that follow.
constexpr uint64_t kMostLaunchesBeforeReading = 1;
thread_local uint64_t launches_since_count = kMostLaunchesBeforeReading + 1;

void set_count(const void* argument) {
  CUdeviceptr count = 0, base = 0;
  size_t size = 0;
  memcpy(&count, argument, sizeof count);
  // The argument may be an iterator rather than a pointer.
  if (DRIVER(cuMemGetAddressRange)(&base, &size, count) != CUDA_SUCCESS) return;
  if (expected_count() < 0) launches_since_count = 0;
  const int64_t found = std::max<int64_t>(expected_count(), 0);
  memcpy(reinterpret_cast<void*>(count), &found, std::min<size_t>(sizeof(int64_t), base + size - count));
}

CUresult launch(const void* function, const LaunchShape& shape, void** arguments) {
  const Kernel kernel = immortal<Kernels>().find(function);
  if (kernel.lacks_code) {
    report_missing_code(kernel.binary);
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  ++launches_since_count;
  if (kernel.is_pytorchs) announce_pytorch_launch();
  if (kernel.count_argument >= 0) set_count(arguments[kernel.count_argument]);
  return DRIVER(cuLaunchKernel)(kernel.function, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x,
                                shape.block.y, shape.block.z, shape.shared_bytes, shape.stream, arguments,
                                nullptr);
}

}  // namespace

void simulator::note_copy() {
  static std::atomic<bool> is_logged;
  if (launches_since_count <= kMostLaunchesBeforeReading && !is_logged.exchange(true))
    simulator_log("shortcut", "counts");
}

EXPORT void** __cudaRegisterFatBinary(void* binary) {
  prepare_python_for_cuda();
  return static_cast<void**>(binary);
}

EXPORT void __cudaRegisterFunction(const void* binary, const void* function, const char* /*symbol*/,
                                   const char* name) {
  immortal<Kernels>().add(function, {.name = name, .binary = binary});
}

EXPORT int __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared_bytes, CUstream stream) {
  pushed_shape = {grid, block, shared_bytes, stream};
  return CUDA_SUCCESS;
}

EXPORT int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared_bytes, CUstream* stream) {
  *grid = pushed_shape.grid;
  *block = pushed_shape.block;
  *shared_bytes = pushed_shape.shared_bytes;
  *stream = pushed_shape.stream;
  return CUDA_SUCCESS;
}

EXPORT int cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                            size_t shared_bytes, CUstream stream) {
  const LaunchShape shape{grid, block, shared_bytes, stream};
  return IN_CONTEXT(launch(function, shape, arguments));
}
ALIAS(cudaLaunchCooperativeKernel, cudaLaunchKernel);
ALIAS(__cudaLaunchKernel, cudaLaunchKernel);

EXPORT int cudaLaunchKernelExC(const LaunchShape* shape, const void* function, void** arguments) {
  return IN_CONTEXT(launch(function, *shape, arguments));
}

// A kernel's or a device variable's twin on the host stands in for it, unless it may go on to the driver.
EXPORT int __cudaGetKernel(const void** out, const void* twin) { return succeed_with(out, twin); }
ALIAS(cudaGetSymbolAddress, __cudaGetKernel);

EXPORT int cudaGetFuncBySymbol(CUfunction* out, const void* twin) {
  return succeed_with(out, immortal<Kernels>().find(twin).function);
}
ALIAS(cudaGetKernel, cudaGetFuncBySymbol);

EXPORT int cudaLibraryLoadData(CUlibrary* out, const void* image) {
  return note_status(DRIVER(cuLibraryLoadData)(out, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
}

EXPORT int cudaLibraryLoadFromFile(CUlibrary* out, const char* path) {
  return note_status(DRIVER(cuLibraryLoadFromFile)(out, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
}

EXPORT int cudaLibraryUnload(CUlibrary library) { return note_status(DRIVER(cuLibraryUnload)(library)); }

EXPORT int cudaLibraryGetKernel(CUkernel* out, CUlibrary library, const char* name) {
  if (!out) return note_status(CUDA_ERROR_INVALID_VALUE);
  if (const CUresult status = DRIVER(cuLibraryGetKernel)(out, library, name)) return note_status(status);
  immortal<Kernels>().add(*out, {.function = reinterpret_cast<CUfunction>(*out)});
  return CUDA_SUCCESS;
}

// CUB picks its tuning, and with it the size of its scratch memory, by ptx_version. It refuses one that it
// was not built for, such as an L4's 89 in PyTorch's wheels.
EXPORT int cudaFuncGetAttributes(FunctionAttributes* out, CUfunction function) {
  const auto query = DRIVER(cuFuncGetAttribute);
  *out = {};
  query(&out->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
  query(&out->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  query(&out->ptx_version, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
  out->binary_version = out->ptx_version =
      architecture_to_run(immortal<Kernels>().binary_of(function), out->ptx_version);
  query(&out->max_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
  return note_status(ensure_device());
}

EXPORT int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction function, int threads,
                                                         size_t shared) {
  return IN_CONTEXT(DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(out, function, threads, shared));
}
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cudaOccupancyMaxActiveBlocksPerMultiprocessor);
