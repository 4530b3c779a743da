#pragma once

#include <cuda.h>

#include "simulator/driver/regions.h"

namespace simulator {

// The bytes stay charged to the device until the pool is trimmed, or is destroyed and empty.
void return_to_pool(const Region& region);

// Shrinks every pool to its release threshold, as a synchronization does.
void trim_pools();

}  // namespace simulator
