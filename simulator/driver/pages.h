// Plain allocations pay for every page of the device that they touch, and small ones share pages.
// The caller holds the driver's lock.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace simulator {

// False if the device lacks room.
[[nodiscard]] bool charge_pages(CUdevice device, CUdeviceptr base, size_t size);
void refund_pages(CUdevice device, CUdeviceptr base, size_t size);

}  // namespace simulator
