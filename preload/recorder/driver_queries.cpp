#include "preload/recorder/driver_queries.h"

#include <cuda.h>

#include <array>

#include "preload/system/loader.h"

namespace gpumemtrace::recorder {
namespace {

struct Driver {
  CUresult (*current_device)(CUdevice*) = nullptr;
  CUresult (*name)(char*, int, CUdevice) = nullptr;
  CUresult (*capacity)(size_t*, CUdevice) = nullptr;
};

// First used after a CUDA call has succeeded, when the driver is loaded.
const Driver& driver() {
  static const Driver functions = [] {
    Driver found;
    if (void* handle = loader::open_loaded("libcuda.so.1")) {
      loader::bind(found.current_device, handle, "cuCtxGetDevice");
      loader::bind(found.name, handle, "cuDeviceGetName");
      loader::bind(found.capacity, handle, "cuDeviceTotalMem_v2");
    }
    return found;
  }();
  return functions;
}

}  // namespace

int current_device() {
  CUdevice device = 0;
  return driver().current_device && driver().current_device(&device) == CUDA_SUCCESS ? device : 0;
}

trace::Device describe_device(int device) {
  trace::Device row{device};
  std::array<char, 256> name{};
  size_t capacity = 0;
  if (driver().name && driver().name(name.data(), name.size() - 1, device) == CUDA_SUCCESS)
    row.name = name.data();
  if (driver().capacity && driver().capacity(&capacity, device) == CUDA_SUCCESS)
    row.capacity_bytes = capacity;
  return row;
}

}  // namespace gpumemtrace::recorder
