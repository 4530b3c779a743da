// Modules and kernels, for code that is compiled at run time. Launches are stubs that do nothing.
#include <cuda.h>

#include <algorithm>

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/machine/identity.h"

using namespace simulator;

CUresult cuModuleLoad(CUmodule* out, const char* /*path*/) { return succeed_with_handle(out); }
CUresult cuModuleLoadData(CUmodule* out, const void* /*image*/) { return succeed_with_handle(out); }
ALIAS(cuModuleLoadDataEx, cuModuleLoadData);
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData);
ALIAS(cuLibraryLoadData, cuModuleLoadData);

CUresult cuModuleGetFunction(CUfunction* out, CUmodule /*module*/, const char* /*name*/) {
  return succeed_with_handle(out);
}
ALIAS(cuLibraryGetKernel, cuModuleGetFunction);
ALIAS(cuKernelGetFunction, cuModuleGetFunction);

// Every kernel is described as a light one, which any launch shape suits.
CUresult cuFuncGetAttribute(int* out, CUfunction_attribute attribute, CUfunction /*function*/) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return succeed_with(out, 1024);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return succeed_with(out, 32);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return succeed_with(out, kComputeMajor * 10 + kComputeMinor);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return succeed_with(out, 48 * kKiB);
    default:
      return succeed_with(out, 0);
  }
}

// Limited by threads alone: a kernel's use of registers and shared memory is unknown.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction /*function*/, int threads,
                                                     size_t /*shared*/) {
  return succeed_with(out, std::clamp(2048 / std::max(threads, 1), 1, 32));
}
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor);
