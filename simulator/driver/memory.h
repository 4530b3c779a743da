#pragma once

#include <cuda.h>

namespace simulator {

// Frees what ends with a context: all but its pooled and its mapped memory.
void free_memory_of(CUcontext context);

}  // namespace simulator
