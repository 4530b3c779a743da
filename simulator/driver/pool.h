#pragma once

#include <cuda.h>

#include <cstddef>

namespace simulator {

// The bytes stay charged to the device until the pool is trimmed.
void return_to_pool(CUmemoryPool pool, size_t size);

// Shrinks every pool to its release threshold, as a synchronization does.
void trim_pools();

}  // namespace simulator
