#pragma once

#include <cuda.h>

#include <cstddef>

namespace simulator {

CUresult add_allocation_node(CUgraph graph, CUdeviceptr* out, size_t size, CUdevice device);
CUresult add_free_node(CUgraph graph, CUdeviceptr base);

}  // namespace simulator
