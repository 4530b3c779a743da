// Launches, and what a kernel says about itself. No kernel runs.
#include <cuda.h>

#include <algorithm>

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/code.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/stream.h"
#include "simulator/machine/settings.h"
#include "simulator/machine/values.h"

using namespace simulator;

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                        CUstream stream, void** /*arguments*/, void** /*extra*/) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (const CUresult status = check_capture_is_valid(stream)) return status;
  if (const CUresult status = check_headroom()) return status;
  const char* name = nullptr;
  if (const CUresult status = prepare_launch(function, context, &name)) return status;
  count_launch();
  report(KernelActivity{name, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, context->device});
  return CUDA_SUCCESS;
}
ALIAS(cuLaunchCooperativeKernel, cuLaunchKernel);

CUresult cuLaunchKernelEx(const CUlaunchConfig* shape, CUfunction function, void** arguments, void** extra) {
  if (!shape) return CUDA_ERROR_INVALID_VALUE;
  return cuLaunchKernel(function, shape->gridDimX, shape->gridDimY, shape->gridDimZ, shape->blockDimX,
                        shape->blockDimY, shape->blockDimZ, shape->sharedMemBytes, shape->hStream, arguments,
                        extra);
}

// Every kernel is described as a light one, which any launch shape suits.
CUresult cuFuncGetAttribute(int* out, CUfunction_attribute attribute, CUfunction /*function*/) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return succeed_with(out, 1024);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return succeed_with(out, 32);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return succeed_with(out, settings().architecture.capability());
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return succeed_with(out, 48 * kKiB);
    default:
      return succeed_with(out, 0);
  }
}

// Limited by threads alone: a kernel's use of registers and shared memory is unknown.
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction /*function*/, int threads,
                                                     size_t /*shared*/) {
  const Architecture& most = settings().architecture;
  return succeed_with(out, std::clamp(most.threads / std::max(threads, 1), 1, most.blocks));
}
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor);
