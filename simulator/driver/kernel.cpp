// Modules and kernels, for code that is compiled at run time. Launches are generated no-ops.
#include <algorithm>

#include "simulator/driver/driver.h"

using namespace simulator;

CUresult cuModuleLoad(CUmodule* out, const char* path) { return answer_handle(out); }
CUresult cuModuleLoadData(CUmodule* out, const void* image) { return answer_handle(out); }
ALIAS(cuModuleLoadDataEx, cuModuleLoadData);
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData);
ALIAS(cuLibraryLoadData, cuModuleLoadData);

CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
  return answer_handle(out);
}
ALIAS(cuLibraryGetKernel, cuModuleGetFunction);
ALIAS(cuKernelGetFunction, cuModuleGetFunction);

CUresult cuFuncGetAttribute(int* out, CUfunction_attribute attribute, CUfunction function) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return answer(out, 1024);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return answer(out, 32);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return answer(out, 90);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return answer(out, 48 << 10);
    default:
      return answer(out, 0);
  }
}

// Limited by threads alone: a kernel's use of registers and shared memory is unknown.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction function, int threads,
                                                     size_t shared) {
  return answer(out, std::clamp(2048 / std::max(threads, 1), 1, 32));
}
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor);
