#pragma once

#include <cuda.h>

namespace simulator {

// Frees the regions that end with a context: all but pooled, graph and mapped memory.
void free_memory_of(CUcontext context);

}  // namespace simulator
