// A PyTorch that is newer than our headers imports functions that no stand-in has, and so would not load.
// Bound lazily, it fails only if it calls one of them, and the loader then names the function.
#include <dlfcn.h>

#include <cstring>

#include "simulator/common/api.h"

namespace {

using Open = void* (*)(const char*, int);

// Not dlsym: under a profiler's hook on that, RTLD_NEXT may lead back here.
Open next_dlopen() { return reinterpret_cast<Open>(dlvsym(RTLD_NEXT, "dlopen", "GLIBC_2.2.5")); }

void* open_lazily_if_need_be(const char* path, int flags) {
  const Open open = next_dlopen();
  void* library = open(path, flags);
  return library ? library : open(path, (flags & ~RTLD_NOW) | RTLD_LAZY);
}

}  // namespace

// Any other library must still fail to load, since jobs catch that error and do without it.
EXPORT __attribute__((used)) Open choose_dlopen(const char* path) {
  const bool is_pytorch = path && (strstr(path, "/torch/_C.") || strstr(path, "/torch/lib/"));
  return is_pytorch ? open_lazily_if_need_be : next_dlopen();
}

// A jump, because the loader takes the search path from the library that called it.
EXPORT __attribute__((naked)) void* dlopen(const char* /*path*/, int /*flags*/) noexcept {
  __asm__(R"(
    push %rdi
    push %rsi
    push %rax
    call choose_dlopen@PLT
    pop %rcx
    pop %rsi
    pop %rdi
    jmp *%rax
  )");
}
