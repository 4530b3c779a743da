#pragma once

#include <cuda.h>

namespace simulator {

// Loads what the launch of a function, or of a library's kernel, still lacks in this context.
CUresult prepare_launch(CUfunction function, CUcontext context, const char** name);

void unload_code_of(CUcontext context);

}  // namespace simulator
