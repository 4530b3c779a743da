// Modules, libraries and their functions, and the memory that loading them takes. An image is never read.
// No record is erased, so a handle is never reused and CUPTI's clients can keep a kernel's name.
#include "simulator/driver/code.h"

#include <list>
#include <map>
#include <set>
#include <string>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/machine/settings.h"

using namespace simulator;

// Also what a CUkernel points to, since a launch takes either.
struct CUfunc_st {
  const char* name;
  CUmodule module;    // null for a library's kernel, and for the program's own
  CUlibrary library;  // of a library's kernel
  bool launched = false;
};

struct CUmod_st {
  CUcontext context;  // null once it is unloaded
  size_t charged;
  std::map<std::string, CUfunc_st> functions;
};

struct CUlib_st {
  bool loaded = true;
  std::map<CUcontext, CUmodule> modules;
  std::map<std::string, CUfunc_st> kernels;
};

namespace {

struct Code {
  std::list<CUmod_st> modules;
  std::list<CUlib_st> libraries;
  std::list<CUfunc_st> own_functions;
  std::set<CUcontext> running_own_code;
};

Code& code() { return immortal<Code>(); }

CUfunction as_function(CUkernel kernel) { return reinterpret_cast<CUfunction>(kernel); }

CUfunction named(std::map<std::string, CUfunc_st>& functions, const char* name, CUmodule module,
                 CUlibrary library) {
  const auto entry = functions.try_emplace(name, CUfunc_st{nullptr, module, library}).first;
  entry->second.name = entry->first.c_str();
  return &entry->second;
}

// Half of a module is taken to be its device variables.
void report_variables(MemoryActivity::Operation operation, CUmodule module) {
  const size_t bytes = settings().module_cost / 2;
  if (bytes == 0) return;
  report(MemoryActivity{operation, MemoryKind::kStatic, reinterpret_cast<uint64_t>(module), bytes,
                        module->context->device});
}

CUresult load(CUmodule* out) {
  const DriverLock lock;
  CUcontext context = current_context();
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (!out) return CUDA_ERROR_INVALID_VALUE;
  if (!charge_context(context, settings().module_cost)) return CUDA_ERROR_OUT_OF_MEMORY;
  *out = &code().modules.emplace_back(CUmod_st{context, settings().module_cost});
  report_variables(MemoryActivity::Operation::kAllocation, *out);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult simulator::prepare_launch(CUfunction function, CUcontext context, const char** name) {
  if (!function) return CUDA_ERROR_INVALID_HANDLE;
  const DriverLock lock;
  if (function->library) {
    if (const CUresult status = cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(function))) {
      return status;
    }
  }
  CUmodule module = function->module;
  if (module && module->context != context) return CUDA_ERROR_INVALID_HANDLE;
  if (!function->launched) {
    if (!charge_context(context, settings().kernel_cost)) return CUDA_ERROR_OUT_OF_MEMORY;
    function->launched = true;
    if (module) module->charged += settings().kernel_cost;
    if (!module && code().running_own_code.insert(context).second) {
      report(LazyLoadActivity{LazyLoadActivity::Unit::kModule});
    }
    report(LazyLoadActivity{LazyLoadActivity::Unit::kFunction});
  }
  return succeed_with(name, function->name);
}

void simulator::unload_code_of(CUcontext context) {
  const DriverLock lock;
  for (CUmod_st& module : code().modules) {
    if (module.context == context) cuModuleUnload(&module);
  }
  code().running_own_code.erase(context);
}

CUresult cuModuleLoad(CUmodule* out, const char* /*path*/) { return load(out); }
CUresult cuModuleLoadData(CUmodule* out, const void* /*image*/) { return load(out); }
ALIAS(cuModuleLoadDataEx, cuModuleLoadData);
ALIAS(cuModuleLoadFatBinary, cuModuleLoadData);

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* out) {
  return succeed_with(out, CU_MODULE_LAZY_LOADING);
}

CUresult cuModuleUnload(CUmodule module) {
  const DriverLock lock;
  if (!module || !module->context) return CUDA_ERROR_INVALID_HANDLE;
  report_variables(MemoryActivity::Operation::kRelease, module);
  refund_context(module->context, module->charged);
  module->context = nullptr;
  return CUDA_SUCCESS;
}

// The runtime passes no module for a kernel that is compiled into the program. Such code is part of the
// context's cost, and its name lasts as long as the program.
CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
  if (!name) return CUDA_ERROR_INVALID_VALUE;
  const DriverLock lock;
  if (!module)
    return succeed_with(out, &code().own_functions.emplace_back(CUfunc_st{name, nullptr, nullptr}));
  if (!module->context) return CUDA_ERROR_INVALID_HANDLE;
  return succeed_with(out, named(module->functions, name, module, nullptr));
}

CUresult cuLibraryLoadData(CUlibrary* out, const void* /*image*/, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  if (!out) return CUDA_ERROR_INVALID_VALUE;
  const DriverLock lock;
  return succeed_with(out, &code().libraries.emplace_back());
}
ALIAS(cuLibraryLoadFromFile, cuLibraryLoadData);

CUresult cuLibraryUnload(CUlibrary library) {
  const DriverLock lock;
  if (!library || !library->loaded) return CUDA_ERROR_INVALID_HANDLE;
  for (const auto& [context, module] : library->modules) cuModuleUnload(module);
  library->loaded = false;
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel* out, CUlibrary library, const char* name) {
  if (!name) return CUDA_ERROR_INVALID_VALUE;
  const DriverLock lock;
  if (!library || !library->loaded) return CUDA_ERROR_INVALID_HANDLE;
  return succeed_with(out, reinterpret_cast<CUkernel>(named(library->kernels, name, nullptr, library)));
}

// A library takes memory in a context from its first use there.
CUresult cuLibraryGetModule(CUmodule* out, CUlibrary library) {
  const DriverLock lock;
  if (!library || !library->loaded) return CUDA_ERROR_INVALID_HANDLE;
  CUmodule& module = library->modules[current_context()];
  if (!module || !module->context) {
    if (const CUresult status = load(&module)) return status;
    report(LazyLoadActivity{LazyLoadActivity::Unit::kModule});
  }
  return succeed_with(out, module);
}

CUresult cuKernelGetFunction(CUfunction* out, CUkernel kernel) {
  if (!kernel) return CUDA_ERROR_INVALID_HANDLE;
  CUmodule module = nullptr;
  if (const CUresult status = cuLibraryGetModule(&module, as_function(kernel)->library)) return status;
  return cuModuleGetFunction(out, module, as_function(kernel)->name);
}
