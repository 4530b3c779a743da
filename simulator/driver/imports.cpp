// Memory that another process or API owns: IPC handles, pointers from pools, and external buffers. An import
// costs the importer nothing and has contents of its own. Unlike a real driver, this one lets a process
// import what it exported.
#include "simulator/driver/imports.h"

#include <unistd.h>

#include <cstring>
#include <map>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/address_space.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/regions.h"

using namespace simulator;

namespace {

// What the 64 opaque bytes of an IPC handle or an exported pointer begin with.
struct Exported {
  int64_t process;
  CUdeviceptr base;
  size_t size;

  auto operator<=>(const Exported&) const = default;
};

struct Opened {
  CUcontext context;
  Exported source;
  int references;
};

auto& opened() { return immortal<std::map<CUdeviceptr, Opened>>(); }
auto& external_sizes() { return immortal<std::map<CUexternalMemory, size_t>>(); }

template <class Opaque>
CUresult export_region(Opaque* out, CUdeviceptr address, RegionKind kind) {
  const std::optional<Region> region = region_containing(address);
  if (!out || !region || region->kind != kind) return CUDA_ERROR_INVALID_VALUE;
  const Exported exported{getpid(), region->base, region->size};
  *out = {};
  memcpy(out->reserved, &exported, sizeof exported);
  return CUDA_SUCCESS;
}

template <class Opaque>
Exported source_of(const Opaque& opaque) {
  Exported exported{};
  memcpy(&exported, opaque.reserved, sizeof exported);
  return exported;
}

// Like the pool's own allocations, one that is imported from a pool outlives the context.
CUresult import_region(CUdeviceptr* out, size_t size, RegionKind kind, CUmemoryPool pool = nullptr) {
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out || size == 0) return CUDA_ERROR_INVALID_VALUE;
  const CUdeviceptr base = take_addresses(size, kHostPage, Access::kReadWrite);
  if (!base) return CUDA_ERROR_OUT_OF_MEMORY;
  add_region({.base = base,
              .size = size,
              .kind = kind,
              .layer = Layer::kImported,
              .device = context->device,
              .context = pool ? nullptr : context,
              .pool = pool});
  return succeed_with(out, base);
}

}  // namespace

void simulator::forget_handles_of(CUcontext context) {
  const DriverLock lock;
  std::erase_if(opened(), [&](const auto& entry) { return entry.second.context == context; });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* out, CUdeviceptr address) {
  return export_region(out, address, RegionKind::kDevice);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* out, CUipcMemHandle handle, unsigned /*flags*/) {
  const DriverLock lock;
  const Exported source = source_of(handle);
  for (auto& [base, entry] : opened()) {
    if (entry.context != current_context() || entry.source != source) continue;
    ++entry.references;
    return succeed_with(out, base);
  }
  if (const CUresult status = import_region(out, source.size, RegionKind::kOpened)) return status;
  opened()[*out] = {current_context(), source, 1};
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr base) {
  const DriverLock lock;
  const auto found = opened().find(base);
  if (found == opened().end()) return CUDA_ERROR_INVALID_VALUE;
  if (--found->second.references > 0) return CUDA_SUCCESS;
  return_addresses(base, found->second.source.size);
  take_region(base, {RegionKind::kOpened});
  opened().erase(found);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData* out, CUdeviceptr address) {
  return export_region(out, address, RegionKind::kPooled);
}

CUresult cuMemPoolImportPointer(CUdeviceptr* out, CUmemoryPool pool, CUmemPoolPtrExportData* exported) {
  if (!pool || !exported) return CUDA_ERROR_INVALID_VALUE;
  return import_region(out, source_of(*exported).size, RegionKind::kImported, pool);
}

// Whatever the handle is, it is taken at its word and left open.
CUresult cuImportExternalMemory(CUexternalMemory* out, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* handle) {
  const DriverLock lock;
  if (!current_context()) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out || !handle || handle->size == 0) return CUDA_ERROR_INVALID_VALUE;
  succeed_with_handle(out);
  external_sizes()[*out] = handle->size;
  return CUDA_SUCCESS;
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr* out, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* buffer) {
  const DriverLock lock;
  const auto found = external_sizes().find(memory);
  if (found == external_sizes().end()) return CUDA_ERROR_INVALID_HANDLE;
  const size_t size = found->second;
  if (!buffer || buffer->size > size || buffer->offset > size - buffer->size) return CUDA_ERROR_INVALID_VALUE;
  return import_region(out, buffer->size, RegionKind::kImported);
}

// Its buffers stay until each is freed.
CUresult cuDestroyExternalMemory(CUexternalMemory memory) {
  const DriverLock lock;
  return external_sizes().erase(memory) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
