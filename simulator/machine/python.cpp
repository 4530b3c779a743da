#include "simulator/machine/python.h"

#include <dlfcn.h>

#include <cstring>
#include <string>

#include "embedded/python_boot.h"

namespace simulator {
namespace {

constexpr int kFileInput = 257;  // Py_file_input

std::string package_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(package_folder), &library);
  const std::string file = library.dli_fname;
  return file.substr(0, file.rfind('/')) + "/../python";
}

// With the GIL. An error, such as Ctrl-C's, is raised in the job.
int import_module(void* module) {
  void* globals = python<void*(const char*, ...)>("Py_BuildValue")(
      "{sOss}", "__builtins__", python<void*()>("PyEval_GetBuiltins")(), "__name__", "gpumemtrace_simulator");
  void* code = python<void*(const char*, const char*, int)>("Py_CompileString")(
      std::string(gpumemtrace::embedded::python_boot()).c_str(), "<gpumemtrace>/simulator/boot.py",
      kFileInput);
  if (!globals || !code || !python<void*(void*, void*, void*)>("PyEval_EvalCode")(code, globals, globals))
    return -1;
  void* start = python<void*(void*, const char*)>("PyDict_GetItemString")(globals, "start");
  void* folder = python<void*(const char*)>("PyUnicode_DecodeFSDefault")(package_folder().c_str());
  return python<void*(void*, const char*, ...)>("PyObject_CallFunction")(
             start, "Ns", folder, static_cast<PythonModule*>(module)->name)
             ? 0
             : -1;
}

}  // namespace

void run_in_python(PythonModule& module) {
  if (module.is_started) return;
  const auto is_initialized = python<int()>("Py_IsInitialized");
  if (!is_initialized || !is_initialized() || module.is_started.exchange(true)) return;
  // A system's own tools may use a Python that cannot read the modules.
  if (strverscmp(python<const char*()>("Py_GetVersion")(), "3.8") >= 0)
    python<int(int (*)(void*), void*)>("Py_AddPendingCall")(import_module, &module);
}

void prepare_python_for_cuda() {
  static PythonModule module{"cuda_job"};
  run_in_python(module);
}

}  // namespace simulator
