#pragma once

#include <cuda.h>

namespace simulator {

// Forgets the IPC handles that a context had open. Their regions are freed with its others.
void forget_handles_of(CUcontext context);

}  // namespace simulator
