#include "preload/late/rebinding.h"

#include <cerrno>
#include <string_view>
#include <utility>

#include "preload/hooks/cuda_hooks.h"
#include "preload/system/loader.h"
#include "preload/system/relocations.h"

namespace gpumemtrace::late {
namespace {

// The loader lists modules in the order of their loading, so until one is unloaded a count tells the new ones.
struct Progress {
  uint64_t unloads = 0;
  size_t modules = 0;
};
constinit Progress rebound;  // under dl_iterate_phdr's lock

struct Binding {
  loader::Slot slot;
  std::string symbol;
  void* hook = nullptr;
};

struct Survey {
  Progress progress;
  std::vector<Binding> bindings;
};

// Not getenv, by which NVTX finds us, nor kill: they are not worth passing over another preload's.
bool may_be_hooked(std::string_view symbol) {
  return symbol == "dlsym" || symbol == "_exit" || symbol.starts_with("_ZN3c10") ||
         symbol.starts_with("_ZN5torch8autograd") || hooks::is_hooked(symbol.data());
}

void add_bindings(const dl_phdr_info& module, std::vector<Binding>& bindings) {
  const loader::Slots slots(module);
  for (const auto& table : {slots.calls, slots.symbolic}) {
    for (const ElfW(Rela) & relocation : table) {
      const ElfW(Sym) & symbol = slots.symbols[ELF64_R_SYM(relocation.r_info)];
      const auto type = ELF64_R_TYPE(relocation.r_info);
      const bool is_function = type == R_X86_64_JUMP_SLOT ||
                               (type == R_X86_64_GLOB_DAT && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC);
      // A program's own stub can be the function's address for all, and our hook would call itself through it.
      const bool is_stub = symbol.st_shndx == SHN_UNDEF && symbol.st_value;
      if (is_function && !is_stub && may_be_hooked(slots.name_of(relocation)))
        bindings.push_back({slots.of(relocation), slots.name_of(relocation)});
    }
  }
}

int survey_module(dl_phdr_info* module, size_t, void* data) try {
  auto& [progress, bindings] = *static_cast<Survey*>(data);
  progress.unloads = module->dlpi_subs;
  const bool is_new = progress.unloads != rebound.unloads || progress.modules >= rebound.modules;
  if (is_new && module->dlpi_addr != loader::own_module().base) add_bindings(*module, bindings);
  ++progress.modules;
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

constexpr int kWritten = 1, kOutdated = 2;

int write_bindings(dl_phdr_info* any_module, size_t, void* data) {
  const auto& [progress, bindings] = *static_cast<Survey*>(data);
  if (any_module->dlpi_subs != progress.unloads) return kOutdated;
  for (const auto& [slot, symbol, hook] : bindings) {
    // A null is a weak symbol that the module did not find, and must go on lacking.
    if (hook && *slot.address && *slot.address != hook) slot.write(hook);
  }
  rebound = progress;
  return kWritten;
}

}  // namespace

void rebind_new_modules() noexcept try {
  const int saved_errno = errno;
  static constinit std::atomic<void*> own{nullptr};
  if (!own) own = loader::open_loaded(loader::own_module().path);
  Survey survey;
  do {
    survey = {};
    dl_iterate_phdr(survey_module, &survey);
    // A module is listed before it is relocated, but a look-up waits until another thread's dlopen is over.
    for (Binding& binding : survey.bindings) {
      void* found = loader::symbol(own, binding.symbol.c_str());
      if (loader::own_module().contains(found)) binding.hook = found;
    }
  } while (dl_iterate_phdr(write_bindings, &survey) == kOutdated);
  errno = saved_errno;
} catch (const std::bad_alloc&) {
  return;  // The next dlsym tries again.
}

}  // namespace gpumemtrace::late
