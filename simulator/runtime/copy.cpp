// Copies and fills. All addresses are in one space, so their direction does not matter.
#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

EXPORT int cudaMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size, int /*kind*/) {
  note_copy();
  return IN_CONTEXT(DRIVER(cuMemcpy)(to, from, size));
}

EXPORT int cudaMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, int /*kind*/, CUstream stream) {
  note_copy();
  return IN_CONTEXT(DRIVER(cuMemcpyAsync)(to, from, size, stream));
}

EXPORT int cudaMemcpyPeer(CUdeviceptr to, int /*to_device*/, CUdeviceptr from, int /*from_device*/,
                          size_t size) {
  return IN_CONTEXT(DRIVER(cuMemcpy)(to, from, size));
}
ALIAS(cudaMemcpyPeerAsync, cudaMemcpyPeer);

// Only a gapless rectangle is really copied.
EXPORT int cudaMemcpy2D(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch, size_t width,
                        size_t height) {
  const bool gapless = height == 1 || (to_pitch == width && from_pitch == width);
  return IN_CONTEXT(DRIVER(cuMemcpy)(to, from, gapless ? width * height : 0));
}
ALIAS(cudaMemcpy2DAsync, cudaMemcpy2D);

EXPORT int cudaMemset(CUdeviceptr to, int value, size_t size) {
  return IN_CONTEXT(DRIVER(cuMemsetD8)(to, value, size));
}

EXPORT int cudaMemsetAsync(CUdeviceptr to, int value, size_t size, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuMemsetD8Async)(to, value, size, stream));
}
