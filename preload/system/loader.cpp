#include "preload/system/loader.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

namespace gpumemtrace::loader {
namespace {

constinit std::atomic<void*> global_scope{nullptr};

std::string find_build_id(const uint8_t* notes, const ElfW(Phdr) & segment) {
  const size_t alignment = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](size_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + offset);
    const size_t content = aligned(offset + sizeof *note + note->n_namesz);
    offset = aligned(content + note->n_descsz);
    if (offset <= segment.p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
        memcmp(note + 1, "GNU", 4) == 0) {
      return fmt::format("{:02x}", fmt::join(notes + content, notes + content + note->n_descsz, ""));
    }
  }
  return {};
}

}  // namespace

Module describe(const dl_phdr_info& info) {
  Module module{{UINTPTR_MAX, 0}, info.dlpi_name, {}, info.dlpi_addr};
  const std::span segments(info.dlpi_phdr, info.dlpi_phnum);
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    module.begin = std::min(module.begin, module.base + segment.p_vaddr);
    module.end = std::max(module.end, module.base + segment.p_vaddr + segment.p_memsz);
  }
  for (const ElfW(Phdr) & notes : segments) {
    // Tools that rewrite binaries can leave a note's header pointing at nothing.
    const auto loads_notes = [&](const ElfW(Phdr) & load) {
      return load.p_type == PT_LOAD && notes.p_vaddr >= load.p_vaddr &&
             notes.p_vaddr + notes.p_memsz <= load.p_vaddr + load.p_memsz;
    };
    if (notes.p_type == PT_NOTE && module.build_id.empty() && std::ranges::any_of(segments, loads_notes)) {
      module.build_id = find_build_id(reinterpret_cast<const uint8_t*>(module.base + notes.p_vaddr), notes);
    }
  }
  return module;
}

std::vector<Module> modules() {
  std::vector<Module> all;
  const auto add = [](dl_phdr_info* info, size_t, void* list) {
    try {
      static_cast<std::vector<Module>*>(list)->push_back(describe(*info));
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  dl_iterate_phdr(add, &all);
  return all;
}

std::optional<Module> module_of(const void* address) {
  for (Module& module : modules()) {
    if (module.contains(address)) return std::move(module);
  }
  return std::nullopt;
}

const Module& own_module() {
  static const auto* const own =
      new Module(module_of(reinterpret_cast<void*>(&own_module)).value_or(Module{}));
  return *own;
}

Changes changes() {
  Changes counts;
  const auto read = [](dl_phdr_info* info, size_t, void* out) {
    *static_cast<Changes*>(out) = {info->dlpi_adds, info->dlpi_subs};
    return 1;
  };
  dl_iterate_phdr(read, &counts);
  return counts;
}

// No guarded static: an allocator may call dlsym while it sets itself up, and dlvsym may allocate.
Dlsym libc_dlsym() noexcept {
  static constinit std::atomic<Dlsym> function;
  if (!function.load()) function = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return function;
}

void* past_us() noexcept { return global_scope ? global_scope.load() : RTLD_NEXT; }

void note_late_opening() noexcept { global_scope = dlopen(nullptr, RTLD_LAZY); }

void* symbol(void* handle, const char* name) {
  void* address = libc_dlsym()(handle, name);
  if (!address) dlerror();
  return address;
}

void* open_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) dlerror();
  return handle;
}

}  // namespace gpumemtrace::loader
