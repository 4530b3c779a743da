// Helpers for standing in for the C library's functions.
#pragma once
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "simulator/checkpoints/overlay.h"
#include "simulator/common/api.h"

// Under a name of its own in C++, since headers differ in what they declare, and make some of these inline.
#define HOOK(Result, name, ...)                          \
  EXPORT Result hook_##name(__VA_ARGS__) __asm__(#name); \
  EXPORT Result hook_##name(__VA_ARGS__)

// For what is more than a system call. Not dlsym: under a profiler's hook on that, RTLD_NEXT may lead back
// here.
#define NEXT(name, version)                                       \
  [] {                                                            \
    static std::atomic<void*> next;                               \
    if (!next) next = dlvsym(RTLD_NEXT, #name, "GLIBC_" version); \
    return reinterpret_cast<decltype(&hook_##name)>(next.load()); \
  }()

namespace simulator::checkpoints {

// Runs the work on the real files. Returns the error that it threw, or 0.
int attempt(const auto& work) {
  const Unhooked unhooked;
  try {
    work();
    return 0;
  } catch (const std::system_error& error) {
    return error.code().value();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

// What a function of the C library returns when it fails.
struct Failure {
  explicit Failure(int error) { errno = error; }
  operator long() const { return -1; }
  template <class T>
  operator T*() const {
    return nullptr;
  }
};

// Throws what is wrong with the folders on the way.
inline Entry resolve_or_fail(int folder, const char* name, bool follow) {
  Entry entry = resolve(folder, name, follow);
  if (entry.error && !entry.is_exempt) fail(entry.error);
  return entry;
}

// Makes a call that needs an existing file, on the one that the job sees under that name.
template <class Call, class Result = std::invoke_result_t<Call, int, const char*, const Entry&>>
Result on_file(int folder, const char* name, bool follow, const Call& call) {
  Entry entry{.is_exempt = true};
  if (is_hooked() && has_redirected_anything()) {
    if (const int error = attempt([&] { entry = resolve_or_fail(folder, name, follow); }))
      return Failure(error);
  }
  if (entry.is_exempt || entry.is_direct) return call(folder, name, entry);
  if (!entry.exists()) return Failure(ENOENT);
  return call(AT_FDCWD, entry.actual.c_str(), entry);
}

}  // namespace simulator::checkpoints
