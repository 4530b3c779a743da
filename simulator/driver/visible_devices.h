// The devices that this process sees. The rest of the driver numbers them by these ordinals.
#pragma once

#include <cuda.h>

namespace simulator {

// Success, or why the ordinal cannot be used.
CUresult check_device(CUdevice ordinal);

// The machine's number for a valid ordinal.
int physical_device(CUdevice ordinal);

}  // namespace simulator
