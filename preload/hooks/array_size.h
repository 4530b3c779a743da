// The size of a CUDA array's elements. No call tells what its layout adds to that.
#pragma once
#include <cuda.h>

#include <algorithm>
#include <bit>

namespace gpumemtrace::hooks {

inline size_t element_bits(CUarray_format format, unsigned channels) {
  const auto is_among = [&](CUarray_format first, CUarray_format last) {
    return format >= first && format <= last;
  };
  if (is_among(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
      is_among(CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM))
    return 4;
  if (is_among(CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) return 8;
  if (format == CU_AD_FORMAT_NV12) return 12;
  const bool is_wide = format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32 ||
                       format == CU_AD_FORMAT_FLOAT;
  const bool is_half = format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 ||
                       format == CU_AD_FORMAT_HALF ||
                       is_among(CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4) ||
                       is_among(CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4);
  return size_t{channels} * (is_wide ? 32 : is_half ? 16 : 8);
}

// Sparse and deferred arrays take nothing: their memory comes from cuMemCreate.
inline size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  if (shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) return 0;
  const bool has_layers = shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
  const unsigned most_levels =
      std::bit_width(std::max({shape.Width, shape.Height, has_layers ? 0 : shape.Depth}));
  size_t elements = 0;
  for (unsigned level = 0; level < std::max(1U, std::min(levels, most_levels)); ++level) {
    const auto extent = [](size_t size, unsigned halvings) { return std::max<size_t>(1, size >> halvings); };
    elements += extent(shape.Width, level) * extent(shape.Height, level) *
                extent(shape.Depth, has_layers ? 0 : level);
  }
  return elements * element_bits(shape.Format, shape.NumChannels) / 8;
}

}  // namespace gpumemtrace::hooks
