#include "preload/recorder/cupti_start.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "cupti/session.h"
#include "preload/system/clock.h"
#include "preload/system/loader.h"
#include "trace/environment.h"

namespace gpumemtrace::recorder {
namespace {

cupti::Library cupti_in(void* handle, std::string path, bool is_jobs_own) {
  return {std::move(path), is_jobs_own, [handle](const char* name) { return loader::symbol(handle, name); }};
}

std::optional<cupti::Library> jobs_cupti(const std::vector<loader::Module>& modules) {
  for (const loader::Module& module : modules) {
    if (void* handle = module.name_starts_with("libcupti") ? loader::open_loaded(module.path) : nullptr)
      return cupti_in(handle, module.path, true);
  }
  return std::nullopt;
}

// Python may yet import a package with a CUPTI of its own, and some builds of libtorch have one linked in.
bool may_bring_cupti(const std::vector<loader::Module>& modules) {
  return loader::symbol(RTLD_DEFAULT, "Py_IsInitialized") ||
         std::ranges::any_of(modules, [](const loader::Module& module) {
           return module.name_starts_with("libpython") || module.name_starts_with("libtorch") ||
                  module.name_starts_with("libtensorflow");
         });
}

// The empty one stands for the loader's own search.
std::vector<std::filesystem::path> cupti_folders(const std::vector<loader::Module>& modules) {
  std::vector<std::filesystem::path> folders(1);
  for (const loader::Module& module : modules) {
    if (!module.name_starts_with("libcudart")) continue;
    const auto runtimes = std::filesystem::path(module.path).parent_path();
    folders.insert(folders.end(), {runtimes, runtimes / "../../cuda_cupti/lib"});
  }
  for (const std::filesystem::path toolkit :
       {variable("CUDA_HOME"), variable("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (toolkit.is_absolute())
      folders.insert(folders.end(), {toolkit / "extras/CUPTI/lib64", toolkit / "lib64"});
  }
  return folders;
}

// A CUPTI needs a driver of its own major version, or a later one.
std::optional<cupti::Library> load_cupti(const std::vector<loader::Module>& modules) {
  constexpr int kOldestCupti = 12, kNewestCupti = 13;
  int version = 0;
  int (*ask_version)(int*) = nullptr;
  void* driver = loader::open_loaded("libcuda.so.1");
  if (driver && loader::bind(ask_version, driver, "cuDriverGetVersion")) ask_version(&version);
  for (int major = std::min(version / 1000, kNewestCupti); major >= kOldestCupti; --major) {
    for (const std::filesystem::path& folder : cupti_folders(modules)) {
      const std::filesystem::path path = folder / fmt::format("libcupti.so.{}", major);
      if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return cupti_in(handle, path, false);
      dlerror();
    }
  }
  return std::nullopt;
}

// Tells the session why, if there is none.
std::optional<cupti::Library> choose_cupti(const Settings& settings) {
  const auto none = [](const char* reason) {
    cupti::stop(reason);
    return std::nullopt;
  };
  if (!settings.cupti) return none("turned off by GPUMEMTRACE_CUPTI");
  if (getenv("CUDA_INJECTION64_PATH")) return none("left to the tool in CUDA_INJECTION64_PATH");
  const std::vector<loader::Module> modules = loader::modules();
  if (auto library = jobs_cupti(modules)) return library;
  if (!settings.kernels && may_bring_cupti(modules)) return none("the job has not loaded libcupti");
  if (auto library = load_cupti(modules)) return library;
  return none("no libcupti was found: put its folder in LD_LIBRARY_PATH");
}

constinit std::atomic<const loader::AddressRange*> used_copy{nullptr};

}  // namespace

bool start_cupti(const Settings& settings, int64_t elapsed_ns) {
  const int64_t origin_ns = monotonic_ns() - elapsed_ns;
  cupti::set_options({.full = settings.full, .work = settings.kernels});
  const std::optional<cupti::Library> library = choose_cupti(settings);
  if (!library) return false;
  if (const auto module = loader::module_of(library->find("cuptiGetVersion")))
    used_copy = new loader::AddressRange{module->begin, module->end};
  return cupti::start(*library, [&] { return monotonic_ns() - origin_ns; });
}

bool is_in_another_cupti(const void* function) noexcept {
  const loader::AddressRange* used = used_copy;
  return used && !used->contains(function);
}

}  // namespace gpumemtrace::recorder
