#pragma once

#include <cuda.h>

namespace simulator {

void destroy_arrays_of(CUcontext context);

}  // namespace simulator
