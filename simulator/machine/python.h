#pragma once
#include <dlfcn.h>

#include <atomic>

namespace simulator {

// A function of the process's Python, or null.
template <class Signature>
Signature* python(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

// Of simulator/python/.
struct PythonModule {
  const char* name;
  std::atomic<bool> is_started = false;
};

// If this process is a Python, has its main thread import the module, once.
void run_in_python(PythonModule& module);

// Runs cuda_job.py so.
void prepare_python_for_cuda();

}  // namespace simulator
