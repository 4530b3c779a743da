// cuGetProcAddress, and the names of errors.
#include <cstring>
#include <string>

#include "simulator/driver/driver.h"
#include "simulator/stubs/stub.h"

using namespace simulator;

extern "C" const EntryPoint simulator_entry_points[];
extern "C" const char __start_simulator_missing[], __stop_simulator_missing[];

namespace {

// A table rather than dlsym, which a profiler may have replaced.
void* find_exact(const std::string& name) {
  for (const EntryPoint* entry = simulator_entry_points; entry->name; ++entry) {
    if (name == entry->name) return entry->address;
  }
  return nullptr;
}

// Callers ask for "cuMemAlloc" and mean cuMemAlloc_v2: take the newest revision that is implemented.
void* find_function(const std::string& name, int cuda_version) {
  if (name == "cuGetProcAddress" && cuda_version < 12000) return find_exact(name);
  if (name == "cuStreamGetCaptureInfo" && cuda_version < 12030) return find_exact(name + "_v2");
  if ((name == "cuCtxGetDevice" || name == "cuCtxSynchronize") && cuda_version < 13000)
    return find_exact(name);
  void* complaining = nullptr;
  for (const char* revision : {"_v4", "_v3", "_v2", ""}) {
    void* address = find_exact(name + revision);
    if (!address) continue;
    if (address < __start_simulator_missing || address >= __stop_simulator_missing) return address;
    if (!complaining) complaining = address;
  }
  return complaining;
}

const struct {
  CUresult code;
  const char* name;
  const char* text;
} kErrors[] = {
#define ENTRY(code, text) {code, #code, text}
    ENTRY(CUDA_SUCCESS, "no error"),
    ENTRY(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ENTRY(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ENTRY(CUDA_ERROR_NO_DEVICE, "no device"),
    ENTRY(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ENTRY(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ENTRY(CUDA_ERROR_NOT_FOUND, "symbol not found"),
    ENTRY(CUDA_ERROR_NOT_SUPPORTED, "operation not supported by the simulator"),
#undef ENTRY
};

}  // namespace

CUresult cuGetProcAddress(const char* name, void** out, int cuda_version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  *out = find_function(name, cuda_version);
  return answer(status, *out ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

#undef cuGetProcAddress
API cuGetProcAddress(const char* name, void** out, int cuda_version, cuuint64_t flags) {
  *out = find_function(name, cuda_version);
  return *out ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// NVIDIA's own libraries use these undocumented tables, and cannot start without them.
CUresult cuGetExportTable(const void** out, const CUuuid* id) {
  static std::atomic_flag told = ATOMIC_FLAG_INIT;
  if (!told.test_and_set()) {
    fputs(
        "gpumemtrace simulator: a real NVIDIA library called cuGetExportTable and will not work. If it is "
        "the runtime, "
        "check GPUMEMTRACE_SIM_CUDA.\n",
        stderr);
  }
  *out = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorName(CUresult code, const char** out) {
  for (const auto& error : kErrors) {
    if (error.code == code) return answer(out, error.name);
  }
  return answer(out, "CUDA_ERROR_UNKNOWN");
}

CUresult cuGetErrorString(CUresult code, const char** out) {
  for (const auto& error : kErrors) {
    if (error.code == code) return answer(out, error.text);
  }
  return answer(out, "unknown error");
}
