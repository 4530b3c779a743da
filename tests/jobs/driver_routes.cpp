// Allocates and frees by the route named in its argument, and leaks 3 MiB twenty times.
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

// Declared here, so that the program builds on a machine without CUDA's headers.
using Allocate = int(uint64_t*, size_t);
using Free = int(uint64_t);
using LookUp = int(const char*, void**, int, uint64_t, void*);
extern "C" {
int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void**, int);
int cuCtxSetCurrent(void*);
Allocate cuMemAlloc_v2;
Free cuMemFree_v2;
}

namespace {

void* find(std::string_view route, const char* symbol, const char* name, void* linked) {
  if (route == "linked") return linked;
  if (route == "default") return dlsym(RTLD_DEFAULT, symbol);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (route == "dlsym") return dlsym(driver, symbol);
  void* function = nullptr;
  reinterpret_cast<LookUp*>(dlsym(driver, "cuGetProcAddress_v2"))("cuGetProcAddress", &function, 12000, 0,
                                                                  nullptr);
  reinterpret_cast<LookUp*>(function)(name, &function, 12000, route == "per-thread" ? 2 : 0, nullptr);
  return function;
}

}  // namespace

int main(int, char** words) {
  void* context = nullptr;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  auto* allocate = reinterpret_cast<Allocate*>(
      find(words[1], "cuMemAlloc_v2", "cuMemAlloc", reinterpret_cast<void*>(cuMemAlloc_v2)));
  auto* release = reinterpret_cast<Free*>(
      find(words[1], "cuMemFree_v2", "cuMemFree", reinterpret_cast<void*>(cuMemFree_v2)));
  for (int step = 0; step < 20; ++step) {
    uint64_t scratch = 0, kept = 0;
    if (allocate(&scratch, 8 << 20) || allocate(&kept, 3 << 20) || release(scratch) || release(0)) return 1;
  }
}
