// cuGetProcAddress: from a function's base name, to the form of it that was in force at a version of CUDA.
#include <cuda.h>

#include <string>
#include <string_view>

#include "simulator/common/api.h"
#include "simulator/machine/identity.h"
#include "simulator/stubs/stub.h"

using namespace simulator;

// The generated table, and the linker's bounds for the section of unimplemented functions.
extern "C" const EntryPoint simulator_entry_points[];
extern "C" const char __start_simulator_missing[], __stop_simulator_missing[];

namespace {

struct Revision {
  std::string_view symbol;
  int since;
};

// When a revision began, for the functions that have several implemented here.
constexpr Revision kRevisions[] = {
    {"cuArray3DCreate_v2", 3020},
    {"cuArrayCreate_v2", 3020},
    {"cuCtxCreate_v2", 3020},
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxDestroy_v2", 4000},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
    {"cuDeviceGetUuid_v2", 11040},
    {"cuDevicePrimaryCtxRelease_v2", 11000},
    {"cuDevicePrimaryCtxReset_v2", 11000},
    {"cuGetProcAddress_v2", 12000},
    {"cuGraphAddNode_v2", 12030},
    {"cuIpcOpenMemHandle_v2", 11000},
    {"cuMemAllocHost_v2", 3020},
    {"cuMemAllocPitch_v2", 3020},
    {"cuMemAlloc_v2", 3020},
    {"cuMemFree_v2", 3020},
    {"cuMemHostRegister_v2", 6050},
    {"cuStreamGetCaptureInfo_v2", 11030},
    {"cuStreamGetCaptureInfo_v3", 12030},
};

bool exists_at(std::string_view symbol, int cuda_version) {
  for (const Revision& revision : kRevisions) {
    if (revision.symbol == symbol) return cuda_version >= revision.since;
  }
  return true;
}

// A table rather than dlsym, which a profiler may have replaced: it would then wrap a function twice.
void* address_of(std::string_view symbol) {
  for (const EntryPoint* entry = simulator_entry_points; entry->name; ++entry) {
    if (symbol == entry->name) return entry->address;
  }
  return nullptr;
}

bool is_implemented(const void* address) {
  return address < __start_simulator_missing || address >= __stop_simulator_missing;
}

// Callers ask for "cuMemAlloc" and mean cuMemAlloc_v2. Empty if there is no such function.
std::string choose_symbol(const std::string& name, int cuda_version) {
  std::string newest;
  for (const char* suffix : {"_v4", "_v3", "_v2", ""}) {
    std::string symbol = name + suffix;
    const void* address = address_of(symbol);
    if (!address || !exists_at(symbol, cuda_version)) continue;
    if (is_implemented(address)) return symbol;
    if (newest.empty()) newest = symbol;
  }
  return newest;
}

void* find_function(const char* name, int cuda_version, cuuint64_t flags) {
  const std::string symbol = choose_symbol(name, cuda_version);
  if (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
    for (const char* suffix : {"_ptsz", "_ptds"}) {
      if (void* address = address_of(symbol + suffix)) return address;
    }
  }
  return address_of(symbol);
}

}  // namespace

// An unknown name is a success with a null address.
CUresult cuGetProcAddress(const char* name, void** out, int cuda_version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* result) {
  if (!name || !out || cuda_version > kDriverVersion) return CUDA_ERROR_INVALID_VALUE;
  *out = find_function(name, cuda_version, flags);
  return succeed_with(result, *out ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

// CUDA 11's form.
#undef cuGetProcAddress
EXPORT CUresult cuGetProcAddress(const char* name, void** out, int cuda_version, cuuint64_t flags) {
  if (const CUresult status = cuGetProcAddress_v2(name, out, cuda_version, flags, nullptr)) return status;
  return *out ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
