#include "preload/metadata/torch_check.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "preload/system/loader.h"
#include "preload/system/relocations.h"

namespace gpumemtrace::recorder {
namespace {

struct NeededCall {
  const char* library;
  std::string_view function;  // its mangled name, up to the parameters
  std::string_view loss;
};

constexpr const char* kAllocatorLibrary = "libc10_cuda.so";
constexpr std::string_view kLostBackward = "backward passes get no lines";
constexpr std::array<NeededCall, 4> kNeededCalls{{
    {kAllocatorLibrary, "_ZN3c1027reportMemoryUsageToProfilerE", "tensors are seen only as whole segments"},
    {kAllocatorLibrary, "_ZN3c1027reportOutOfMemoryToProfilerE", "its out-of-memory errors are not seen"},
    {"libtorch_cpu.so", "_ZN5torch8autograd6Engine20compute_dependenciesE", kLostBackward},
    {"libtorch_cpu.so", "_ZN5torch8autograd6Engine17evaluate_functionE", kLostBackward},
}};

// That the function exists is not enough: a library that is linked with -Bsymbolic calls its own directly.
bool reaches_hook(void* library, std::string_view function, void* own_library) {
  const link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return true;
  const loader::Relocations relocations = loader::relocations_in(map->l_ld, map->l_addr);
  const auto is_hooked = [&](const ElfW(Rela) & relocation) {
    const char* name = relocations.name_of(relocation);
    return strncmp(name, function.data(), function.size()) == 0 && loader::symbol(own_library, name);
  };
  return std::ranges::any_of(relocations.calls, is_hooked) ||
         std::ranges::any_of(relocations.symbolic, is_hooked);
}

// Tools that repair wheels add a hash to the names of libraries.
void* open_torch_library(const std::vector<loader::Module>& modules, std::string_view name) {
  const std::string_view stem = name.substr(0, name.find('.'));
  for (const loader::Module& module : modules) {
    if (module.name_starts_with(name) || module.name_starts_with(fmt::format("{}-", stem)))
      return loader::open_loaded(module.path);
  }
  return nullptr;
}

}  // namespace

std::optional<std::string> check_torch_hooks() {
  static constinit std::atomic<bool> has_answered{false};
  const std::vector<loader::Module> modules = loader::modules();
  void* allocator = open_torch_library(modules, kAllocatorLibrary);
  if (!allocator) return std::nullopt;
  dlclose(allocator);
  void* own_library = loader::open_loaded(loader::own_module().path);
  if (!own_library || has_answered.exchange(true)) return std::nullopt;

  std::vector<std::string_view> losses;
  for (const NeededCall& call : kNeededCalls) {
    void* library = open_torch_library(modules, call.library);
    if (!library) continue;
    if (!reaches_hook(library, call.function, own_library) && std::ranges::count(losses, call.loss) == 0)
      losses.push_back(call.loss);
    dlclose(library);
  }
  if (losses.empty()) return std::nullopt;
  return fmt::format("this PyTorch does not call the functions that we know, so {}", fmt::join(losses, "; "));
}

}  // namespace gpumemtrace::recorder
