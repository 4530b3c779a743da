// What a context costs, and each thread's stack of contexts.
#include "simulator/driver/context.h"

#include <algorithm>

#include "simulator/common/api.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/identity.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

constexpr size_t kLargestStack = 512 * kKiB;

// Plain arrays need no destructor, so exit handlers can still use them.
constexpr int kMaxDepth = 32;
thread_local CUcontext stack[kMaxDepth];
thread_local int top;

// Every thread that the device can hold at once has a stack.
size_t cost_of_stacks(size_t size) {
  return std::max(size, kDefaultStack) * settings().multiprocessors * settings().architecture.threads;
}

}  // namespace

CUcontext simulator::top_context() { return stack[top]; }

CUcontext simulator::current_context() {
  const DriverLock lock;
  CUcontext context = stack[top] && stack[top]->active ? stack[top] : nullptr;
  return context && context->primary ? context->primary : context;
}

CUresult simulator::check_headroom() {
  CUcontext context = settings().headroom ? current_context() : nullptr;
  return context && free_bytes_on(physical_device(context->device)) < settings().headroom
             ? CUDA_ERROR_OUT_OF_MEMORY
             : CUDA_SUCCESS;
}

bool simulator::charge_context(CUcontext context, size_t bytes) {
  const DriverLock lock;
  if (!charge(physical_device(context->device), bytes)) return false;
  context->charged += bytes;
  return true;
}

void simulator::refund_context(CUcontext context, size_t bytes) {
  const DriverLock lock;
  refund(physical_device(context->device), bytes);
  context->charged -= bytes;
}

CUresult cuCtxGetCurrent(CUcontext* out) {
  set_if_given(out, stack[top]);
  if (const ActivityObserver* observer = activity_observer()) observer->api_returns(__func__);
  return CUDA_SUCCESS;
}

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

CUresult cuCtxGetApiVersion(CUcontext context, unsigned* out) {
  const DriverLock lock;
  if (!context) context = stack[top];
  return context && context->active ? succeed_with(out, 3020) : CUDA_ERROR_INVALID_CONTEXT;
}

// The other limits are all taken to be the default size of the device's heap.
CUresult cuCtxGetLimit(size_t* out, CUlimit limit) {
  const DriverLock lock;
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  return succeed_with(out, limit == CU_LIMIT_STACK_SIZE ? context->stack_size : 8 * kMiB);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  const DriverLock lock;
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (limit != CU_LIMIT_STACK_SIZE) return CUDA_SUCCESS;
  if (value > kLargestStack) return CUDA_ERROR_INVALID_VALUE;
  const size_t before = cost_of_stacks(context->stack_size), after = cost_of_stacks(value);
  if (after < before) refund_context(context, before - after);
  if (after > before && !charge_context(context, after - before)) return CUDA_ERROR_OUT_OF_MEMORY;
  return succeed_with(&context->stack_size, value);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  set_if_given(least, 0);
  return succeed_with(greatest, -5);
}
