// Arrays and mipmapped arrays. They have no contents, and cost exactly their elements: a real driver pads
// them by rules that it does not publish.
#include "simulator/driver/array.h"

#include <algorithm>
#include <bit>
#include <map>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/driver/context.h"
#include "simulator/driver/errors.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/holdings.h"
#include "simulator/machine/ledger.h"

using namespace simulator;

namespace {

// Above any device's limit, and low enough that a size cannot overflow.
constexpr size_t kLongestSide = 1 << 19;

struct Array {
  CUcontext context;
  size_t bytes;
  Layer layer;

  size_t cost() const { return layer == Layer::kDriver ? bytes : 0; }
};

auto& arrays() { return immortal<std::map<const void*, Array>>(); }

// Zero for the packed, planar and compressed formats, which are not simulated.
size_t channel_size(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
      return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 4;
    default:
      return 0;
  }
}

size_t bytes_of(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  if (shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) return 0;
  const bool has_layers = shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
  // The levels end where every side has come down to one.
  const size_t longest = std::max({shape.Width, shape.Height, has_layers ? 0 : shape.Depth});
  levels = std::clamp<unsigned>(levels, 1, std::bit_width(longest));
  size_t elements = 0;
  for (unsigned level = 0; level < levels; ++level) {
    const auto side = [](size_t length, unsigned halvings) {
      return std::max<size_t>(length >> halvings, 1);
    };
    elements +=
        side(shape.Width, level) * side(shape.Height, level) * side(shape.Depth, has_layers ? 0 : level);
  }
  return elements * shape.NumChannels * channel_size(shape.Format);
}

void report_array(MemoryActivity::Operation operation, const void* handle, const Array& array) {
  if (array.cost() == 0) return;
  report(MemoryActivity{operation, MemoryKind::kArray, reinterpret_cast<uint64_t>(handle), array.bytes,
                        array.context->device});
}

template <class Handle>
CUresult create(Handle* out, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels,
                Layer layer = Layer::kDriver) {
  const DriverLock lock;
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out || !shape || shape->Width == 0) return CUDA_ERROR_INVALID_VALUE;
  if (std::max({shape->Width, shape->Height, shape->Depth}) > kLongestSide) return CUDA_ERROR_INVALID_VALUE;
  if (!std::has_single_bit(shape->NumChannels) || shape->NumChannels > 4) return CUDA_ERROR_INVALID_VALUE;
  if (channel_size(shape->Format) == 0) return unimplemented("cuArrayCreate (packed formats)");

  const Array array{context, bytes_of(*shape, levels), layer};
  if (!charge(physical_device(context->device), array.cost())) return CUDA_ERROR_OUT_OF_MEMORY;
  // One series of handles for both kinds.
  void* handle = nullptr;
  succeed_with_handle(&handle);
  arrays()[handle] = array;
  add_holding(array.layer, context->device, array.bytes);
  report_array(MemoryActivity::Operation::kAllocation, handle, array);
  return succeed_with(out, handle);
}

CUresult destroy(const void* handle) {
  const DriverLock lock;
  const auto entry = arrays().extract(handle);
  if (!entry) return CUDA_ERROR_INVALID_HANDLE;
  const Array& array = entry.mapped();
  refund(physical_device(array.context->device), array.cost());
  remove_holding(array.layer, array.context->device, array.bytes);
  report_array(MemoryActivity::Operation::kRelease, handle, array);
  return CUDA_SUCCESS;
}

}  // namespace

void simulator::destroy_arrays_of(CUcontext context) {
  const DriverLock lock;
  for (auto next = arrays().begin(); next != arrays().end();) {
    const auto [handle, array] = *next++;
    if (array.context == context) destroy(handle);
  }
}

CUresult cuArrayCreate(CUarray* out, const CUDA_ARRAY_DESCRIPTOR* flat) {
  if (!flat) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
  return create(out, &shape, 1);
}

CUresult cuArray3DCreate(CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape) { return create(out, shape, 1); }

CUresult cuMipmappedArrayCreate(CUmipmappedArray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                unsigned levels) {
  return create(out, shape, levels);
}

CUresult cuExternalMemoryGetMappedMipmappedArray(CUmipmappedArray* out, CUexternalMemory memory,
                                                 const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC* mapping) {
  if (!memory || !mapping) return CUDA_ERROR_INVALID_VALUE;
  return create(out, &mapping->arrayDesc, mapping->numLevels, Layer::kImported);
}

CUresult cuArrayDestroy(CUarray array) { return destroy(array); }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return destroy(array); }
