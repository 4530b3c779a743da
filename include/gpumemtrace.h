/* Tells gpumemtrace what a program is doing. For C99, C++ and CUDA, with GCC or Clang.
 *
 * There is nothing to link but, before glibc 2.34, -ldl. Unless the program runs under gpumemtrace, the calls
 * do nothing. Any thread may make them, and names are copied.
 */
#ifndef GPUMEMTRACE_H
#define GPUMEMTRACE_H

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

/* Not for callers. Sets `*function` to the library's, and returns whether there is one. */
static inline int gpumemtrace_find_(const char* name, void** known, void* function) {
  void* found = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!found) {
    found = dlsym(/* RTLD_DEFAULT */ NULL, name);
    if (!found) {
      dlerror();
      found = known; /* stands for "absent" */
    }
    __atomic_store_n(known, found, __ATOMIC_RELAXED);
  }
  memcpy(function, &found, sizeof found);
  return found != known;
}

/* Begins a phase, and returns what ends it. Phases may nest and overlap. */
static inline uint64_t gpumemtrace_begin_phase(const char* name) {
  static void* known;
  uint64_t (*begin)(const char*);
  return gpumemtrace_find_("gpumemtrace_v1_begin_phase", &known, &begin) ? begin(name) : 0;
}

static inline void gpumemtrace_end_phase(uint64_t phase) {
  static void* known;
  void (*end)(uint64_t);
  if (gpumemtrace_find_("gpumemtrace_v1_end_phase", &known, &end)) end(phase);
}

/* Ends one iteration of this thread's loop. */
static inline void gpumemtrace_step(void) {
  static void* known;
  void (*step)(void);
  if (gpumemtrace_find_("gpumemtrace_v1_step", &known, &step)) step();
}

/* Names this moment. */
static inline void gpumemtrace_mark(const char* name) {
  static void* known;
  void (*mark)(const char*);
  if (gpumemtrace_find_("gpumemtrace_v1_mark", &known, &mark)) mark(name);
}

#ifdef __cplusplus
namespace gpumemtrace {

/* A phase that lasts as long as this object. */
class ScopedPhase {
 public:
  explicit ScopedPhase(const char* name) : phase_(gpumemtrace_begin_phase(name)) {}
  ~ScopedPhase() { gpumemtrace_end_phase(phase_); }
  ScopedPhase(const ScopedPhase&) = delete;
  ScopedPhase& operator=(const ScopedPhase&) = delete;

 private:
  uint64_t phase_;
};

}  // namespace gpumemtrace
#endif

#endif
