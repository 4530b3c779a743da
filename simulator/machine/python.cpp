#include "simulator/machine/python.h"

#include <dlfcn.h>

#include <atomic>
#include <string>

#include "embedded/python_branches.h"

namespace simulator {
namespace {

constexpr int kFileInput = 257;  // Py_file_input

template <class Signature>
Signature* python(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

// With the GIL. An error, such as Ctrl-C's, is raised in the job.
int run_script(void* /*unused*/) {
  const std::string text(gpumemtrace::embedded::python_branches());
  void* code = python<void*(const char*, const char*, int)>("Py_CompileString")(
      text.c_str(), "<gpumemtrace>/simulator/branches.py", kFileInput);
  if (!code) return -1;
  void* globals = python<void*(const char*, ...)>("Py_BuildValue")(
      "{sOss}", "__builtins__", python<void*()>("PyEval_GetBuiltins")(), "__name__", "gpumemtrace_simulator");
  return globals && python<void*(void*, void*, void*)>("PyEval_EvalCode")(code, globals, globals) ? 0 : -1;
}

}  // namespace

void decide_python_branches() {
  static std::atomic<bool> is_decided;
  if (is_decided.exchange(true)) return;
  const auto is_initialized = python<int()>("Py_IsInitialized");
  if (is_initialized && is_initialized())
    python<int(int (*)(void*), void*)>("Py_AddPendingCall")(run_script, nullptr);
}

}  // namespace simulator
