#include "preload/monitor/nvml.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <nvml.h>

#include <algorithm>
#include <span>

#include "preload/system/driver_queries.h"
#include "preload/system/loader.h"

namespace gpumemtrace::monitor {

// clang-format off
#define NVML_FUNCTIONS(X) \
  X(nvmlInitWithFlags) X(nvmlErrorString) X(nvmlDeviceGetHandleByUUID) X(nvmlDeviceGetMemoryInfo_v2) \
  X(nvmlDeviceGetComputeRunningProcesses_v3)
// clang-format on

struct Nvml::Functions {
#define DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses): a declaration
  NVML_FUNCTIONS(DECLARE)
#undef DECLARE
};

// NVML counts its users, so the job's own nvmlShutdown leaves it working for us.
Nvml::Nvml(bool is_wanted) {
  if (!is_wanted) {
    problem_ = "turned off by GPUMEMTRACE_NVML";
    return;
  }
  driver::uuid_of(0);  // likewise needs the lock, the first time
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    problem_ = dlerror();
    return;
  }
  static constinit Functions found;
  bool is_whole = true;
#define BIND(name) is_whole &= loader::bind(found.name, library, #name);
  NVML_FUNCTIONS(BIND)
#undef BIND
  if (!is_whole) {
    problem_ = "the driver is older than version 510";
    return;
  }
  functions_ = &found;
  if (!succeeds(found.nvmlInitWithFlags(0))) functions_ = nullptr;
}

bool Nvml::succeeds(int status) {
  if (status) problem_ = functions_->nvmlErrorString(static_cast<nvmlReturn_t>(status));
  return status == NVML_SUCCESS;
}

// By UUID, because CUDA_VISIBLE_DEVICES filters and reorders CUDA's ordinals and not NVML's.
nvmlDevice_st* Nvml::handle_of(int device) {
  const auto [entry, is_new] = handles_.try_emplace(device);
  const auto uuid = is_new ? driver::uuid_of(device) : std::nullopt;
  if (!uuid) return entry->second;
  const auto hex = [&](size_t from, size_t count) {
    return fmt::format("{:02x}", fmt::join(std::span(*uuid).subspan(from, count), ""));
  };
  for (const char* kind : {"GPU", "MIG"}) {
    const auto name =
        fmt::format("{}-{}-{}-{}-{}-{}", kind, hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
    if (functions_->nvmlDeviceGetHandleByUUID(name.c_str(), &entry->second) == NVML_SUCCESS)
      return entry->second;
  }
  return entry->second = nullptr;
}

CardUse Nvml::use_of(int device) {
  CardUse use;
  if (!functions_) return use;
  nvmlDevice_t handle = handle_of(device);
  problem_ = handle ? "" : fmt::format("it has no device with GPU {}'s UUID", device);
  if (!handle) return use;
  // WSL sets all bits, and some drivers give a container zeros.
  const auto if_known = [](uint64_t bytes) {
    return bytes && bytes < (uint64_t{1} << 48) ? std::optional(static_cast<int64_t>(bytes)) : std::nullopt;
  };
  nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
  if (succeeds(functions_->nvmlDeviceGetMemoryInfo_v2(handle, &memory)))
    use.used_bytes = if_known(memory.used).value_or(0);
  constexpr unsigned kMostProcesses = 512;
  std::vector<nvmlProcessInfo_t> listed(kMostProcesses);
  unsigned count = kMostProcesses;
  if (!succeeds(functions_->nvmlDeviceGetComputeRunningProcesses_v3(handle, &count, listed.data())))
    return use;
  for (const nvmlProcessInfo_t& process : std::span(listed).first(std::min(count, kMostProcesses)))
    use.processes.push_back({0, device, process.pid, if_known(process.usedGpuMemory)});
  return use;
}

}  // namespace gpumemtrace::monitor
