// The addresses behind all allocations. They cost host memory only where they are written.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace simulator {

enum class Access { kNone, kReadWrite };

// Returns the lowest free range that fits, or zero.
CUdeviceptr take_addresses(size_t size, size_t alignment, Access access);
void return_addresses(CUdeviceptr base, size_t size);

// Discards the contents of a range that was taken, and sets its access.
bool reset_pages(CUdeviceptr base, size_t size, Access access);

}  // namespace simulator
