#include "preload/hooks/forward.h"

#include <dlfcn.h>

#include <cerrno>
#include <new>

#include "preload/system/loader.h"

namespace gpumemtrace::hooks {
namespace {

struct KeptOriginal {
  std::string symbol;
  loader::Module module;
  void* address;
  const KeptOriginal* next;
};
constinit std::atomic<const KeptOriginal*> kept_originals{nullptr};

// Searches a module and the libraries that it depends on.
void* find_in_scope(const loader::Module& module, const char* symbol) {
  void* handle = module.path.empty() ? nullptr : loader::open_loaded(module.path);
  if (!handle) return nullptr;
  void* address = loader::symbol(handle, symbol);
  dlclose(handle);
  return loader::own_module().contains(address) ? nullptr : address;
}

bool is_in_runtime(const void* address) {
  const auto module = loader::module_of(address);
  return module && module->name_starts_with("libcudart");
}

// A tail call, or one through a pointer, seems to come from a module that has never heard of the symbol.
void* find_anywhere(const char* symbol) {
  for (const loader::Module& module : loader::modules()) {
    if (void* address = find_in_scope(module, symbol)) return address;
  }
  return nullptr;
}

}  // namespace

bool keep_original(const std::string& symbol, const loader::Module& module, void* original) noexcept try {
  auto* kept = new KeptOriginal{symbol, module, original, kept_originals};
  while (!kept_originals.compare_exchange_weak(kept->next, kept)) {
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void* find_original(const char* symbol, const void* caller) noexcept try {
  const auto module = loader::module_of(caller);
  for (const KeptOriginal* kept = kept_originals; kept && module; kept = kept->next) {
    // An unloaded module's address may be another's by now.
    if (kept->symbol == symbol && kept->module.base == module->base && kept->module.path == module->path &&
        loader::module_of(kept->address))
      return kept->address;
  }
  void* global = loader::symbol(loader::past_us(), symbol);
  void* local = module ? find_in_scope(*module, symbol) : nullptr;
  // Another preload keeps its turn, but another version of the runtime was never the caller's.
  return local && (!global || is_in_runtime(global)) ? local : global;
} catch (const std::bad_alloc&) {
  return nullptr;
}

bool Forward::Route::take(const loader::Module& module, void* function) {
  if (void* none = nullptr; !original.compare_exchange_strong(none, function)) return false;
  begin = module.begin;
  size = module.end - module.begin;
  return true;
}

void Forward::add_route(const loader::Module& module, void* original) {
  if (first_[0].take(module, original) || first_[1].take(module, original)) return;
  auto* route = new LaterRoute{{}, later_};
  route->take(module, original);
  while (!later_.compare_exchange_weak(route->next, route)) {
  }
}

void* Forward::find(const void* caller) noexcept try {
  for (const LaterRoute* route = later_; route; route = route->next) {
    if (route->serves(caller)) return route->original;
  }
  const int saved_errno = errno;
  void* original = find_original(symbol_, caller);
  if (!original) original = find_anywhere(symbol_);
  if (const auto owner = loader::module_of(original)) {
    loader::open_loaded(owner->path);  // never closed, so that the route stays good
    const auto address = reinterpret_cast<uintptr_t>(caller);
    add_route(loader::module_of(caller).value_or(loader::Module{{address, address + 1}, {}, {}}), original);
  }
  errno = saved_errno;
  return original;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace gpumemtrace::hooks
