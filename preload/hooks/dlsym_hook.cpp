// The CUDA runtime, CuPy and JAX reach the driver through dlsym, where exported symbols never see them.
#include <dlfcn.h>

#include <atomic>

#include "preload/agent/start.h"
#include "preload/hooks/cuda_hooks.h"
#include "preload/hooks/displaced_variables.h"
#include "preload/hooks/forward.h"
#include "preload/hooks/rebinding.h"
#include "preload/hooks/symbol_names.h"
#include "preload/system/loader.h"

namespace gpumemtrace::hooks {
namespace {

// Another preload's, or else glibc's.
loader::Dlsym next_dlsym() {
  static constinit std::atomic<loader::Dlsym> next;
  if (!next.load()) next = reinterpret_cast<loader::Dlsym>(loader::libc_dlsym()(loader::past_us(), "dlsym"));
  return next;
}

void* wrapping_dlsym(void* handle, const char* symbol) {
  void* address = next_dlsym()(handle, symbol);
  if (!address) return nullptr;
  if (!loader::own_module().contains(address)) return wrap(symbol, address);
  // Our export must not make a process believe that it has CUDA.
  if (void* original = find_original(symbol, __builtin_return_address(0))) return wrap(symbol, original);
  // Fails, and leaves dlerror its message. Volatile, because a tail call would search from the job instead.
  void* volatile missing = loader::libc_dlsym()(RTLD_NEXT, symbol);
  return missing;
}

}  // namespace

// dlsym_entry.S jumps to the answer. Whoever asks for RTLD_NEXT is a hook too, and must not get us back.
extern "C" loader::Dlsym gpumemtrace_choose_dlsym(void* handle, const char* symbol) {
  if (late::is_rebinding) late::rebind_new_modules();
  if (const size_t end = match_prefix(symbol, "PyInit__C"); end && !symbol[end])
    agent::start_if_in_torch(handle);
  if (!is_of_cuda(symbol)) return next_dlsym();
  restore_displaced_variables();
  return handle != RTLD_NEXT && is_hooked(symbol) ? wrapping_dlsym : next_dlsym();
}

}  // namespace gpumemtrace::hooks
