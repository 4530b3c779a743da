#include "preload/recorder/cupti_start.h"

#include "cupti/session.h"
#include "preload/system/loader.h"

namespace gpumemtrace::recorder {

// Only the job's own libcupti will do: loading another could displace the one that the job loads later.
void start_cupti(const Settings& settings, int64_t elapsed_ns) {
  if (!settings.cupti) return cupti::stop("turned off by GPUMEMTRACE_CUPTI");
  if (getenv("CUDA_INJECTION64_PATH")) return cupti::stop("left to the tool in CUDA_INJECTION64_PATH");
  for (const loader::Module& module : loader::modules()) {
    if (void* handle = module.name_starts_with("libcupti") ? loader::open_loaded(module.path) : nullptr) {
      return cupti::start([&](const char* name) { return loader::symbol(handle, name); }, settings.full,
                          elapsed_ns);
    }
  }
  cupti::stop("the job has not loaded libcupti");
}

}  // namespace gpumemtrace::recorder
