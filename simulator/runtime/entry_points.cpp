// Versions, and the route by which PyTorch finds the driver functions behind expandable segments.
#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

namespace {

constexpr int kRuntimeVersion = CUDA_MAJOR == 11 ? 11080 : CUDA_MAJOR == 12 ? 12090 : 13000;

}  // namespace

EXPORT int cudaRuntimeGetVersion(int* out) { return succeed_with(out, kRuntimeVersion); }
EXPORT int cudaDriverGetVersion(int* out) { return note_status(DRIVER(cuDriverGetVersion)(out)); }

EXPORT int cudaGetDriverEntryPointByVersion(const char* name, void** out, int version, cuuint64_t flags,
                                            CUdriverProcAddressQueryResult* result) {
  return note_status(get_proc_address()(name, out, version, flags, result));
}

EXPORT int cudaGetDriverEntryPoint(const char* name, void** out, cuuint64_t flags,
                                   CUdriverProcAddressQueryResult* result) {
  return cudaGetDriverEntryPointByVersion(name, out, kRuntimeVersion, flags, result);
}
