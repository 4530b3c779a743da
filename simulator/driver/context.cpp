// Contexts, what they cost, and each thread's stack of them.
#include "simulator/driver/context.h"

#include <list>

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/memory.h"
#include "simulator/driver/pool.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

CUctx_st primary_contexts[kMaxDevices];

// Plain arrays need no destructor, so exit handlers can still use them.
constexpr int kMaxDepth = 32;
thread_local CUcontext stack[kMaxDepth];
thread_local int top;

CUresult retain(CUctx_st& context) {
  const DriverLock lock;
  if (context.references == 0 && !charge(physical_device(context.device), settings().context_cost)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  ++context.references;
  return CUDA_SUCCESS;
}

CUresult release(CUctx_st& context) {
  {
    const DriverLock lock;
    if (context.references == 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (--context.references > 0) return CUDA_SUCCESS;
  }
  free_memory_of(&context);
  refund(physical_device(context.device), settings().context_cost);
  return CUDA_SUCCESS;
}

CUresult create(CUcontext* out, CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  // The record is never erased, because other threads' stacks may still point to it.
  CUctx_st& context = immortal<std::list<CUctx_st>>().emplace_back(CUctx_st{device, 0});
  if (const CUresult status = retain(context)) return status;
  set_if_given(out, &context);
  return cuCtxPushCurrent(&context);
}

}  // namespace

CUcontext simulator::current_context() {
  const DriverLock lock;
  return stack[top] && stack[top]->references > 0 ? stack[top] : nullptr;
}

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

// Those who retained the context may go on using it, so it stays charged.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  free_memory_of(&primary_contexts[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  set_if_given(flags, 0);
  return succeed_with(active, primary_contexts[device].references > 0);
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
  if (stack[top] == context) cuCtxPopCurrent(nullptr);
  return release(*context);
}

CUresult cuCtxGetCurrent(CUcontext* out) { return succeed_with(out, stack[top]); }

CUresult cuCtxSetCurrent(CUcontext context) {
  stack[top] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (!context || top + 1 == kMaxDepth) return CUDA_ERROR_INVALID_VALUE;
  stack[++top] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* out) {
  if (!stack[top]) return CUDA_ERROR_INVALID_CONTEXT;
  set_if_given(out, stack[top]);
  stack[top] = nullptr;
  if (top > 0) --top;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* out) {
  return stack[top] ? succeed_with(out, stack[top]->device) : CUDA_ERROR_INVALID_CONTEXT;
}

EXPORT CUresult cuCtxGetDevice_v2(CUdevice* out, CUcontext context) {
  return context ? succeed_with(out, context->device) : cuCtxGetDevice(out);
}

CUresult cuCtxSynchronize() {
  trim_pools();
  return CUDA_SUCCESS;
}
ALIAS(cuCtxSynchronize_v2, cuCtxSynchronize);

// CUDA's defaults: for a thread's stack, and for the device's heap.
CUresult cuCtxGetLimit(size_t* out, CUlimit limit) {
  return succeed_with(out, limit == CU_LIMIT_STACK_SIZE ? kKiB : 8 * kMiB);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  set_if_given(least, 0);
  return succeed_with(greatest, -5);
}
