// Arrays, whose descriptions the runtime translates for the driver.
#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

// cudaChannelFormatDesc
struct ChannelFormat {
  int bits[4];
  enum { kSigned, kUnsigned, kFloat } kind;
};

// cudaExternalMemoryMipmappedArrayDesc
struct ExternalArray {
  uint64_t offset;
  ChannelFormat format;
  Extent extent;
  unsigned flags, levels;
};

CUarray_format driver_format(const ChannelFormat& format) {
  const int bits = format.bits[0];
  switch (format.kind) {
    case ChannelFormat::kSigned:
      if (bits == 8) return CU_AD_FORMAT_SIGNED_INT8;
      return bits == 16 ? CU_AD_FORMAT_SIGNED_INT16 : CU_AD_FORMAT_SIGNED_INT32;
    case ChannelFormat::kUnsigned:
      if (bits == 8) return CU_AD_FORMAT_UNSIGNED_INT8;
      return bits == 16 ? CU_AD_FORMAT_UNSIGNED_INT16 : CU_AD_FORMAT_UNSIGNED_INT32;
    case ChannelFormat::kFloat:
      return bits == 16 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
    default:
      return CU_AD_FORMAT_NV12;  // the driver refuses all the other kinds alike
  }
}

// Without a format there are no channels, which the driver refuses.
CUDA_ARRAY3D_DESCRIPTOR describe(const ChannelFormat* format, Extent extent, unsigned flags) {
  if (!format) return {.Format = CU_AD_FORMAT_FLOAT};
  unsigned channels = 0;
  for (const int bits : format->bits) channels += bits > 0;
  return {extent.width, extent.height, extent.depth, driver_format(*format), channels, flags};
}

}  // namespace

EXPORT int cudaMalloc3DArray(CUarray* out, const ChannelFormat* format, Extent extent, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = describe(format, extent, flags);
  return IN_CONTEXT(DRIVER(cuArray3DCreate)(out, &shape));
}

EXPORT int cudaMallocArray(CUarray* out, const ChannelFormat* format, size_t width, size_t height,
                           unsigned flags) {
  return cudaMalloc3DArray(out, format, {width, height, 0}, flags);
}

EXPORT int cudaMallocMipmappedArray(CUmipmappedArray* out, const ChannelFormat* format, Extent extent,
                                    unsigned levels, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = describe(format, extent, flags);
  return IN_CONTEXT(DRIVER(cuMipmappedArrayCreate)(out, &shape, levels));
}

EXPORT int cudaExternalMemoryGetMappedMipmappedArray(CUmipmappedArray* out, CUexternalMemory memory,
                                                     const ExternalArray* array) {
  if (!array) return note_status(CUDA_ERROR_INVALID_VALUE);
  const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC mapping{
      array->offset, describe(&array->format, array->extent, array->flags), array->levels};
  return IN_CONTEXT(DRIVER(cuExternalMemoryGetMappedMipmappedArray)(out, memory, &mapping));
}

EXPORT int cudaFreeArray(CUarray array) {
  return IN_CONTEXT(array ? DRIVER(cuArrayDestroy)(array) : CUDA_SUCCESS);
}

EXPORT int cudaFreeMipmappedArray(CUmipmappedArray array) {
  return IN_CONTEXT(array ? DRIVER(cuMipmappedArrayDestroy)(array) : CUDA_SUCCESS);
}

EXPORT ChannelFormat cudaCreateChannelDesc(int x, int y, int z, int w, decltype(ChannelFormat::kind) kind) {
  return {{x, y, z, w}, kind};
}
