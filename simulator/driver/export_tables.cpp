// NVIDIA's own libraries reach into the driver through undocumented tables, which are not simulated.
#include <cuda.h>
#include <dlfcn.h>

#include <set>
#include <string>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/log.h"
#include "simulator/driver/lock.h"

using namespace simulator;

CUresult cuGetExportTable(const void** out, const CUuuid* /*id*/) {
  Dl_info caller{};
  const std::string path = dladdr(__builtin_return_address(0), &caller) ? caller.dli_fname : "unknown code";
  const bool manages_without = path.find("libnvrtc") != std::string::npos;
  const DriverLock lock;
  if (!manages_without && immortal<std::set<std::string>>().insert(path).second) {
    COMPLAIN("%s needs NVIDIA's real driver (it called cuGetExportTable)", path.c_str());
    simulator_log("unimplemented",
                  ("cuGetExportTable (for " + path.substr(path.rfind('/') + 1) + ")").c_str());
  }
  set_if_given(out, nullptr);
  return CUDA_ERROR_NOT_SUPPORTED;
}
