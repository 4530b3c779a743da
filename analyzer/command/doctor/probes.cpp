#include "analyzer/command/doctor/probes.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdint>
#include <stdexcept>

namespace gpumemtrace::analyzer::doctor {
namespace {

void tell(const char* key, const std::string& value) {
  printf("%s%s %s\n", std::string(kFindingMark).c_str(), key, value.c_str());
  fflush(stdout);
}

// NVIDIA's functions all return a status, of which 0 is success.
class Library {
 public:
  explicit Library(std::initializer_list<const char*> names) {
    for (const auto* name = names.begin(); name != names.end() && !handle_; ++name)
      handle_ = dlopen(*name, RTLD_NOW);
    if (!handle_) throw std::runtime_error(dlerror());
    link_map* loaded = nullptr;
    dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
    tell("path", loaded->l_name);
  }

  template <class... Arguments>
  int status_of(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    if (!function) throw std::runtime_error(std::string("it lacks ") + name);
    return function(arguments...);
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const int status = status_of(name, arguments...);
    if (status == 0) return;
    tell("status", std::to_string(status));
    const char* text = nullptr;
    if (dlsym(handle_, "cuGetErrorString") && std::string_view(name).starts_with("cu"))
      status_of("cuGetErrorString", status, &text);
    if (void* describe = dlsym(handle_, "nvmlErrorString"))
      text = reinterpret_cast<const char* (*)(int)>(describe)(status);
    throw std::runtime_error(std::string(name) + " gave error " + std::to_string(status) +
                             (text ? std::string(", ") + text : ""));
  }

 private:
  void* handle_ = nullptr;
};

void probe_driver() {
  const Library driver{"libcuda.so.1"};
  int version = 0, count = 0;
  driver.call("cuDriverGetVersion", &version);
  tell("version", std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10));
  driver.call("cuInit", 0U);
  driver.call("cuDeviceGetCount", &count);
  for (int index = 0; index < count; ++index) {
    std::array<char, 256> name{};
    int device = 0;
    size_t bytes = 0;
    driver.call("cuDeviceGet", &device, index);
    driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    driver.call("cuDeviceTotalMem_v2", &bytes, device);
    tell("gpu", name.data());
    tell("bytes", std::to_string(bytes));
  }
}

void probe_allocation() {
  const Library driver{"libcuda.so.1"};
  int device = 0;
  void* context = nullptr;
  uint64_t block = 0;
  driver.call("cuInit", 0U);
  driver.call("cuDeviceGet", &device, 0);
  driver.call("cuDevicePrimaryCtxRetain", &context, device);
  driver.call("cuCtxSetCurrent", context);
  driver.call("cuMemAlloc_v2", &block, kProbeBytes);
  driver.call("cuMemFree_v2", block);
}

void probe_nvml() {
  const Library nvml{"libnvidia-ml.so.1"};
  std::array<char, 81> version{};
  nvml.call("nvmlInit_v2");
  nvml.call("nvmlSystemGetDriverVersion", version.data(), static_cast<unsigned>(version.size() - 1));
  tell("version", version.data());
}

}  // namespace

bool probe(const std::string& name) try {
  if (name == "driver") {
    probe_driver();
  } else if (name == "allocate") {
    probe_allocation();
  } else if (name == "nvml") {
    probe_nvml();
  } else if (name == "cupti") {
    const Library cupti{"libcupti.so.13", "libcupti.so.12"};
  } else {
    return false;
  }
  return true;
} catch (const std::runtime_error& error) {
  tell("error", error.what());
  return true;
}

// Python 2 must be able to say what it is.
const char* const kPythonProbe = R"(import platform, sys
print("found: path " + sys.executable)
print("found: kind " + platform.python_implementation())
print("found: version " + platform.python_version())
)";

const char* const kTorchProbe = R"(import importlib.util, sys, warnings

def tell(key, value):
    print("found:", key, " ".join(str(value).split()), flush=True)

if not importlib.util.find_spec("torch"):
    tell("absent", "torch")
    sys.exit()
import torch

tell("version", torch.__version__)
if not torch.version.cuda:
    sys.exit()
tell("cuda", torch.version.cuda)
with open("/proc/self/maps", errors="replace") as maps:
    for path in sorted({line[line.index("/"):] for line in maps if "/libcupti" in line}):
        tell("cupti", path)
with warnings.catch_warnings(record=True) as said:
    if not torch.cuda.is_available():
        tell("unavailable", said[0].message if said else "")
        sys.exit()
tell("allocator", getattr(torch.cuda, "get_allocator_backend", lambda: "native")())
layer = torch.nn.Linear(512, 512).to("cuda")
kept = torch.empty(2 << 20, dtype=torch.uint8, device="cuda")
tell("bytes", torch.cuda.max_memory_allocated())
)";

}  // namespace gpumemtrace::analyzer::doctor
