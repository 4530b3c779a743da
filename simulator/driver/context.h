#pragma once

#include <cuda.h>

// What a CUcontext points to.
struct CUctx_st {
  CUdevice device;
  int references;  // it is charged to its device while there are any
};

namespace simulator {

// The calling thread's context. Null if it has none, or if that one has been destroyed.
CUcontext current_context();

}  // namespace simulator
