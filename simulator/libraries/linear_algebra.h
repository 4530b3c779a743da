// What the stand-ins of cuBLAS and cuSOLVER share.
#pragma once

#include <algorithm>

#include "simulator/common/api.h"
#include "simulator/common/driver_route.h"
#include "simulator/common/sizes.h"

namespace simulator {

// An argument that is not read. Pointers, integers and enumerations are all passed alike.
using Any = const void*;

// All the simulated devices are alike. 86 is 8.6.
inline int compute_capability() {
  int major = 0, minor = 0;
  DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  DRIVER(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  return major * 10 + minor;
}

// A handle owns default workspaces, even when the caller then supplies another. From Hopper on they are eight
// times as large. docs/reference/cards.md has the measurements.
inline size_t cublas_handle_bytes() { return compute_capability() >= 90 ? 64 * kMiB : 8 * kMiB; }

// LAPACK's `info`, for each matrix of a batch. The host can write to the simulated device's memory too.
inline Success report_success(int* info, int64_t batch = 1) {
  if (info) std::fill_n(info, batch, 0);
  return {};
}

}  // namespace simulator
