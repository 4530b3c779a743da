// Primary contexts, what they cost, and each thread's current one.
#include "simulator/driver/driver.h"

using namespace simulator;

struct CUctx_st {
  int references;
};

namespace {

constexpr int kMaxDepth = 32;
CUctx_st contexts[kMaxDevices];
thread_local CUcontext stack[kMaxDepth];
thread_local int top;

}  // namespace

int simulator::current_device() { return stack[top] ? stack[top] - contexts : -1; }
CUcontext simulator::primary_context(int device) { return &contexts[device]; }

CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  Lock lock;
  if (!contexts[device].references && !charge(physical(device), settings().context))
    return CUDA_ERROR_OUT_OF_MEMORY;
  ++contexts[device].references;
  return answer(out, &contexts[device]);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  Lock lock;
  if (!is_device(device) || !contexts[device].references) return CUDA_ERROR_INVALID_CONTEXT;
  if (--contexts[device].references == 0) refund(physical(device), settings().context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  Lock lock;
  give(flags, 0);
  return answer(active, contexts[device].references > 0);
}

CUresult cuCtxGetCurrent(CUcontext* out) { return answer(out, stack[top]); }
CUresult cuCtxSetCurrent(CUcontext context) { return answer(&stack[top], context); }

CUresult cuCtxPushCurrent(CUcontext context) {
  return top + 1 < kMaxDepth ? answer(&stack[++top], context) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxPopCurrent(CUcontext* out) {
  return top > 0 ? answer(out, stack[top--]) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetDevice(CUdevice* out) {
  return stack[top] ? answer(out, current_device()) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize() {
  trim_pools();
  return CUDA_SUCCESS;
}

// CUDA 13 added forms that name the context.
extern "C" CUresult cuCtxGetDevice_v2(CUdevice* out, CUcontext context) {
  return context ? answer(out, context - contexts) : cuCtxGetDevice(out);
}
extern "C" CUresult cuCtxSynchronize_v2(CUcontext context) { return cuCtxSynchronize(); }

CUresult cuCtxGetLimit(size_t* out, CUlimit limit) {
  return answer(out, limit == CU_LIMIT_STACK_SIZE ? 1024 : 8 * kMiB);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  give(least, 0);
  return answer(greatest, -5);
}
