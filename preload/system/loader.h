// What the dynamic loader knows: the loaded modules, and symbols as they are without our hooks.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct dl_phdr_info;

namespace gpumemtrace::loader {

struct AddressRange {
  uintptr_t begin = 0, end = 0;

  bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - begin < end - begin;
  }
};

struct Module : AddressRange {
  std::string path;  // empty for the main program
  std::string build_id;
  uintptr_t base = 0;

  bool name_starts_with(std::string_view prefix) const {
    return std::string_view(path).substr(path.rfind('/') + 1).starts_with(prefix);
  }
};

Module describe(const dl_phdr_info& info);
std::vector<Module> modules();
std::optional<Module> module_of(const void* address);
const Module& own_module();

// How many modules have come and gone. After an unload, an address may mean another.
struct Changes {
  uint64_t loads = 0, unloads = 0;
  bool operator==(const Changes&) const = default;
};
Changes changes();

using Dlsym = void* (*)(void*, const char*);
Dlsym libc_dlsym() noexcept;

// The handle under which symbols are as they would be without us: RTLD_NEXT, unless we were opened late and
// so stand outside the global scope.
void* past_us() noexcept;
void note_late_opening() noexcept;

// Null if there is none; leaves no error for the job's next dlerror().
void* symbol(void* handle, const char* name);

template <class Pointer>
bool bind(Pointer& out, void* handle, const char* name) {
  out = reinterpret_cast<Pointer>(symbol(handle, name));
  return out != nullptr;
}

// A handle to a library that the job has loaded, or null. It loads nothing.
void* open_loaded(const std::string& name);

}  // namespace gpumemtrace::loader
