#pragma once

#include <cuda.h>

namespace simulator {

// For a form of a call that a real driver would take.
CUresult unimplemented(const char* what);

}  // namespace simulator
