#pragma once

#include <cuda.h>

namespace simulator {

// The graph into which the stream is being captured, or null.
CUgraph capturing_graph(CUstream stream);

// As check_wait_for_capture.
CUresult check_wait_for(CUstream stream);

// Work that is put on a stream fails once its capture is invalid.
CUresult check_capture_is_valid(CUstream stream);

}  // namespace simulator
