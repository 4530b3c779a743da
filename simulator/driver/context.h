#pragma once

#include <cuda.h>

#include <cstddef>

#include "simulator/common/sizes.h"

// What a CUcontext points to. It is never erased, because other threads' stacks may still point to it.
struct CUctx_st {
  CUdevice device = 0;
  int references = 0;
  bool active = false;          // a reset ends a primary context and leaves its references
  size_t charged = 0;           // for itself, its threads' stacks and its code
  size_t stack_size = 0;        // of each thread
  CUctx_st* primary = nullptr;  // of a green context, which works in that one
};

namespace simulator {

// CUDA's default for a thread's stack, which the cost of a context includes.
constexpr size_t kDefaultStack = kKiB;

// What the calling thread has made current, whatever has become of it.
CUcontext top_context();

// The calling thread's context, or the primary one beneath its green context. Null if it has none, or if that
// one has been destroyed.
CUcontext current_context();

// For a call that names no size: out of memory if the current device has less free than the driver needs.
CUresult check_headroom();

// For memory that has no address and ends with the context. False if the device lacks room.
[[nodiscard]] bool charge_context(CUcontext context, size_t bytes);
void refund_context(CUcontext context, size_t bytes);

}  // namespace simulator
