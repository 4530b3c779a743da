#pragma once

#include <cuda.h>

namespace simulator {

// The graph into which the stream is being captured, or null.
CUgraph capturing_graph(CUstream stream);

}  // namespace simulator
