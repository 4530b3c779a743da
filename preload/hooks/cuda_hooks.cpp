// Makes the hooks of cuda_functions.h: an exported symbol for each, and wrappers for those who look it up.
//
// Every hook passes on all six argument registers, whatever its function declares. So it is also right for
// revisions that add an argument, such as the two of cuGetProcAddress.
#include "preload/hooks/cuda_hooks.h"

#include <array>
#include <cerrno>
#include <string_view>
#include <tuple>
#include <utility>

#include "preload/hooks/cuda_functions.h"
#include "preload/hooks/cuda_observers.h"
#include "preload/hooks/forward.h"
#include "preload/system/clock.h"

namespace gpumemtrace::hooks {

namespace observe {
static void looked_up(const Call& call, const char* name, void** function, int version) noexcept;
}

namespace {

using Word = uintptr_t;
using Arguments = std::array<Word, 6>;
using Function = int(Word, Word, Word, Word, Word, Word);

constexpr int kUnknownError = 999;  // in the runtime, the driver and CUPTI alike

struct OutermostCall {
  const char* api;
  const void* caller;
};
constinit thread_local OutermostCall outermost{};

template <class T>
T argument(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

// A cudaMalloc and the cuMemAlloc beneath it are one allocation: the inner call counts, under the outer's
// name.
template <class... Parameters>
int observed(void (*observer)(const Call&, Parameters...) noexcept, const char* api, Function* original,
             const void* caller, const Arguments& words) {
  const OutermostCall enclosing = outermost;
  if (!enclosing.api) outermost = {api, caller};
  const uint64_t events_before = observed_events;
  Call call{outermost.api, outermost.caller, monotonic_ns(), 0};
  call.status = std::apply(original, words);
  outermost = enclosing;
  if (observed_events == events_before) {
    const int saved_errno = errno;
    [&]<size_t... Index>(std::index_sequence<Index...>) {
      observer(call, argument<Parameters>(words[Index])...);
    }(std::index_sequence_for<Parameters...>());
    errno = saved_errno;
  }
  return call.status;
}

int observed(void (*observer)() noexcept, const char*, Function* original, const void*,
             const Arguments& words) {
  observer();
  return std::apply(original, words);
}

// One name can have several originals: one from dlsym, one from cuGetProcAddress, one for per-thread streams.
constexpr size_t kOriginals = 6;

struct Hook {
  std::string_view symbol;
  const char* api;
  int since_version;
  std::array<Function*, kOriginals> wrappers;
  std::array<std::atomic<Function*>, kOriginals> originals{};

  void* wrap(void* address) {
    auto* original = reinterpret_cast<Function*>(address);
    for (size_t slot = 0; slot < kOriginals && original != wrappers[slot]; ++slot) {
      Function* known = nullptr;
      if (originals[slot].compare_exchange_strong(known, original) || known == original) {
        return reinterpret_cast<void*>(wrappers[slot]);
      }
    }
    return address;
  }
};

template <Hook* hook, auto observer, size_t slot>
int wrapper(Word a, Word b, Word c, Word d, Word e, Word f) {
  return observed(observer, hook->api, hook->originals[slot], __builtin_return_address(0),
                  {a, b, c, d, e, f});
}

template <Hook* hook, auto observer, size_t... slots>
constexpr std::array<Function*, kOriginals> wrappers(std::index_sequence<slots...>) {
  return {wrapper<hook, observer, slots>...};
}

#define DEFINE_HOOK(symbol, api, version, observer) \
  constinit Hook symbol##_hook{                     \
      #symbol, #api, version,                       \
      wrappers<&symbol##_hook, observe::observer>(std::make_index_sequence<kOriginals>())};
GPUMEMTRACE_CUDA_FUNCTIONS(DEFINE_HOOK)

#define LIST_HOOK(symbol, api, version, observer) &symbol##_hook,
constexpr std::array kHooks{GPUMEMTRACE_CUDA_FUNCTIONS(LIST_HOOK)};

Hook* find_hook(std::string_view symbol) {
  for (Hook* hook : kHooks) {
    if (hook->symbol == symbol) return hook;
  }
  return nullptr;
}

}  // namespace

// Older revisions of a name have 32-bit sizes, and are left alone.
void observe::looked_up(const Call& call, const char* name, void** function, int version) noexcept {
  if (call.status || !function || !*function) return;
  for (Hook* hook : kHooks) {
    if (std::string_view(hook->api) == name && version >= hook->since_version) {
      *function = hook->wrap(*function);
      return;
    }
  }
}

bool is_hooked(const char* symbol) noexcept {
  return symbol[0] == 'c' && symbol[1] == 'u' && find_hook(symbol);
}

void* wrap(const char* symbol, void* original) noexcept { return find_hook(symbol)->wrap(original); }

#define EXPORT_HOOK(symbol, name, version, observer)                                                     \
  extern "C" [[gnu::visibility("default")]] int symbol(Word a, Word b, Word c, Word d, Word e, Word f) { \
    static constinit Forward forward{#symbol};                                                           \
    const void* caller = __builtin_return_address(0);                                                    \
    Function* original = forward.from<Function>(caller);                                                 \
    if (!original) return kUnknownError;                                                                 \
    return observed(observe::observer, symbol##_hook.api, original, caller, {a, b, c, d, e, f});         \
  }
GPUMEMTRACE_CUDA_FUNCTIONS(EXPORT_HOOK)

}  // namespace gpumemtrace::hooks
