// Has NVTX take us for its tool, where the job has no other.
//
// Each module has a private copy of NVTX, which opens the library that NVTX_INJECTION64_PATH names. We answer
// that one question and never set the variable. So children inherit nothing, and a tool that sets it, however
// late, comes first.
#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "preload/system/hot_path.h"
#include "preload/system/loader.h"
#include "trace/environment.h"

namespace gpumemtrace::hooks {
namespace {

// Their ranges are about their own work, and some do more of it when they find a tool. libtorch_cuda's are
// those of emit_nvtx; torch.cuda.nvtx is in libtorch_python.
constexpr std::array kLibrariesWithRanges{
    "libcublas",  "libcuda.",      "libcudart",    "libcudnn",      "libcufft", "libcufile",
    "libcupti",   "libcusolver",   "libcusparse",  "libjax",        "libnccl",  "libnvinfer",
    "libnvshmem", "libtensorflow", "libtorch_cpu", "libtorch_cuda", "xla_"};

using Getenv = char* (*)(const char*) noexcept;

// Allocators read the environment before anything can be looked up.
constinit std::atomic<Getenv> next_getenv{secure_getenv};

[[gnu::constructor]] void find_next_getenv() {
  next_getenv = reinterpret_cast<Getenv>(loader::libc_dlsym()(RTLD_NEXT, "getenv"));
}

const char* path_of_module(const void* address) {
  Dl_info module{};
  return dladdr(address, &module) && module.dli_fname ? module.dli_fname : "";
}

const char* tool_for(const void* caller) {
  const std::string_view path = path_of_module(caller), name = path.substr(path.rfind('/') + 1);
  const bool is_library =
      std::ranges::any_of(kLibrariesWithRanges, [&](const char* prefix) { return name.starts_with(prefix); });
  if (is_library || getenv("CUDA_INJECTION64_PATH") || !flag("GPUMEMTRACE_NVTX", true)) return nullptr;
  return path_of_module(&next_getenv);
}

RARE char* getenv_or_tool(const char* name, const void* caller) {
  char* value = next_getenv.load(std::memory_order_relaxed)(name);
  if (value || strcmp(name, "NVTX_INJECTION64_PATH") != 0) return value;
  return const_cast<char*>(tool_for(caller));
}

}  // namespace

extern "C" IN_EVERY_STEP [[gnu::visibility("default")]] char* getenv(const char* name) noexcept {
  if (name[0] == 'N') return getenv_or_tool(name, __builtin_return_address(0));
  return next_getenv.load(std::memory_order_relaxed)(name);
}

}  // namespace gpumemtrace::hooks
