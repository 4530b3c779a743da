// cuSPARSE's handle, which PyTorch makes before it gives a batch of dense matrices to MAGMA. Sparse matrices
// are not simulated.
#include "simulator/common/api.h"

EXPORT int cusparseCreate(void** out) { return simulator::succeed_with_handle(out); }

EXPORT const char* cusparseGetErrorString(int /*status*/) { return "simulated cuSPARSE error"; }
ALIAS(cusparseGetErrorName, cusparseGetErrorString);
