#include "preload/hooks/rebinding.h"

#include <algorithm>
#include <cerrno>
#include <string_view>

#include "preload/hooks/cuda_hooks.h"
#include "preload/hooks/forward.h"
#include "preload/recorder/recorder.h"
#include "preload/system/loader.h"
#include "preload/system/relocations.h"

namespace gpumemtrace::late {
namespace {

// The loader lists modules in the order of loading, so until one is unloaded a count tells the new ones.
struct Listed {
  uint64_t unloads = 0;
  size_t modules = 0;
};
constinit Listed rebound;  // under dl_iterate_phdr's lock

struct Binding {
  loader::Slot slot;
  std::string symbol;
  loader::Module module;
  const void* own_definition;  // null if the module has none
  void *hook = nullptr, *global = nullptr;

  // Until its first call, a lazy slot leads back into its own module.
  bool is_bound() const { return !module.contains(*slot.address) || *slot.address == own_definition; }
  // These two hooks have one way on for all callers.
  bool would_bypass_another() const {
    return (symbol == "dlsym" || symbol == "_exit") && is_bound() && *slot.address != global;
  }
};

struct Survey {
  Listed listed;
  std::vector<Binding> bindings;
  bool has_missed = false;
};

// Not getenv, by which NVTX finds us, nor kill: they are not worth a word in every module.
bool may_be_hooked(const char* name) {
  const std::string_view symbol = name;
  return symbol == "dlsym" || symbol == "_exit" || symbol.starts_with("_ZN3c10") ||
         symbol.starts_with("_ZN2at4cuda22getCUDABlasLt") ||
         symbol.starts_with("_ZN2at4cuda25allocateCUDABlas") || symbol.starts_with("_ZN5torch8autograd") ||
         hooks::is_hooked(name);
}

void add_bindings(const dl_phdr_info& info, std::vector<Binding>& bindings) {
  const loader::Slots slots(info);
  if (!slots.symbols) return;
  const loader::Module module = loader::describe(info);
  for (const auto& table : {slots.calls, slots.symbolic}) {
    for (const ElfW(Rela) & relocation : table) {
      const ElfW(Sym) & symbol = slots.symbols[ELF64_R_SYM(relocation.r_info)];
      const auto type = ELF64_R_TYPE(relocation.r_info);
      const bool is_function = type == R_X86_64_JUMP_SLOT ||
                               (type == R_X86_64_GLOB_DAT && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC);
      const bool is_defined = symbol.st_shndx != SHN_UNDEF;
      // A program's stub can be the function's address for all, and our hook would call itself through it.
      const bool is_stub = !is_defined && symbol.st_value;
      if (!is_function || is_stub || !may_be_hooked(slots.name_of(relocation))) continue;
      bindings.push_back({slots.of(relocation), slots.name_of(relocation), module,
                          is_defined ? reinterpret_cast<void*>(module.base + symbol.st_value) : nullptr});
    }
  }
}

int survey_module(dl_phdr_info* module, size_t, void* data) try {
  Survey& survey = *static_cast<Survey*>(data);
  Listed& listed = survey.listed;
  listed.unloads = module->dlpi_subs;
  const bool is_new = listed.unloads != rebound.unloads || listed.modules >= rebound.modules;
  if (is_new && module->dlpi_addr != loader::own_module().base) add_bindings(*module, survey.bindings);
  ++listed.modules;
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

// It opens no module of the job's: that could run constructors which still wait for their turn.
Survey survey_new_modules() {
  static constinit std::atomic<void*> own{nullptr};
  if (!own) own = loader::open_loaded(loader::own_module().path);
  Survey survey;
  dl_iterate_phdr(survey_module, &survey);
  // A module is listed before it is relocated, but a look-up waits until another thread's dlopen is over.
  for (Binding& binding : survey.bindings) {
    void* found = loader::symbol(own, binding.symbol.c_str());
    if (!loader::own_module().contains(found)) continue;
    binding.hook = found;
    binding.global = loader::symbol(loader::past_us(), binding.symbol.c_str());
  }
  return survey;
}

// False if the module's calls will go unseen.
bool rebind(const Binding& binding) {
  void* bound = *binding.slot.address;
  // A null is a weak symbol that the module did not find, and must go on lacking.
  if (!binding.hook || !bound || bound == binding.hook) return true;
  if (binding.would_bypass_another()) return binding.symbol == "_exit";
  if (binding.is_bound() && !hooks::keep_original(binding.symbol, binding.module, bound)) return false;
  return binding.slot.write(binding.hook);
}

constexpr int kWritten = 1, kOutdated = 2;

int write_bindings(dl_phdr_info* any_module, size_t, void* data) {
  Survey& survey = *static_cast<Survey*>(data);
  if (any_module->dlpi_subs != survey.listed.unloads) return kOutdated;
  for (const Binding& binding : survey.bindings) survey.has_missed |= !rebind(binding);
  rebound = survey.listed;
  return kWritten;
}

}  // namespace

bool can_rebind_dlsym_of(const void* address) {
  return std::ranges::any_of(survey_new_modules().bindings, [&](const Binding& binding) {
    return binding.symbol == "dlsym" && binding.module.contains(address) && !binding.would_bypass_another();
  });
}

void rebind_new_modules() noexcept try {
  static constinit std::atomic<bool> has_told{false};
  const int saved_errno = errno;
  Survey survey;
  do {
    survey = survey_new_modules();
  } while (dl_iterate_phdr(write_bindings, &survey) == kOutdated);
  if (survey.has_missed && !has_told.exchange(true))
    recorder::add_notice("a library's calls could not be redirected, so its memory may be missing");
  errno = saved_errno;
} catch (const std::bad_alloc&) {
  return;  // The next dlsym tries again.
}

}  // namespace gpumemtrace::late
