// Creates contexts, and ends them with all that they own.
#include <list>
#include <utility>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/driver/array.h"
#include "simulator/driver/code.h"
#include "simulator/driver/context.h"
#include "simulator/driver/imports.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/memory.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

CUctx_st primary_contexts[kMaxDevices];

CUresult retain(CUctx_st& context) {
  const DriverLock lock;
  if (!context.active) {
    if (!charge_context(&context, settings().context_cost)) return CUDA_ERROR_OUT_OF_MEMORY;
    context.active = true;
    context.stack_size = kDefaultStack;
  }
  ++context.references;
  return CUDA_SUCCESS;
}

void end(CUctx_st& context) {
  const DriverLock lock;
  if (!std::exchange(context.active, false)) return;
  free_memory_of(&context);
  forget_handles_of(&context);
  destroy_arrays_of(&context);
  unload_code_of(&context);
  refund_context(&context, context.charged);
}

CUresult release(CUctx_st& context) {
  const DriverLock lock;
  if (context.references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--context.references == 0) end(context);
  return CUDA_SUCCESS;
}

CUresult create(CUcontext* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  CUctx_st& context = immortal<std::list<CUctx_st>>().emplace_back(CUctx_st{.device = device});
  if (const CUresult status = retain(context)) return status;
  set_if_given(out, &context);
  return cuCtxPushCurrent(&context);
}

}  // namespace

CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  CUctx_st& context = primary_contexts[device];
  if (context.references == 0) context.device = device;
  if (const CUresult status = retain(context)) return status;
  return succeed_with(out, &context);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  return release(primary_contexts[device]);
}

// Those who retained the context must still release it.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  end(primary_contexts[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  set_if_given(flags, 0);
  return succeed_with(active, primary_contexts[device].active);
}

EXPORT CUresult cuCtxCreate_v2(CUcontext* out, unsigned /*flags*/, CUdevice device) {
  return create(out, device);
}

EXPORT CUresult cuCtxCreate_v3(CUcontext* out, CUexecAffinityParam* /*affinities*/, int /*count*/,
                               unsigned /*flags*/, CUdevice device) {
  return create(out, device);
}

EXPORT CUresult cuCtxCreate_v4(CUcontext* out, CUctxCreateParams* /*parameters*/, unsigned /*flags*/,
                               CUdevice device) {
  return create(out, device);
}

CUresult cuCtxDestroy(CUcontext context) {
  if (!context) return CUDA_ERROR_INVALID_VALUE;
  if (context == &primary_contexts[context->device]) return CUDA_ERROR_INVALID_CONTEXT;
  if (top_context() == context) cuCtxPopCurrent(nullptr);
  return release(*context);
}
