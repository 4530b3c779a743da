// The places in a loaded module that the dynamic loader binds to symbols.
#pragma once
#include <link.h>

#include <span>

namespace gpumemtrace::loader {

struct Relocations {
  std::span<const ElfW(Rela)> symbolic, calls;  // the second are those of the PLT
  const ElfW(Sym) * symbols = nullptr;
  const char* names = nullptr;

  const char* name_of(const ElfW(Rela) & relocation) const {
    return symbols ? names + symbols[ELF64_R_SYM(relocation.r_info)].st_name : "";
  }
};

// glibc has made the addresses in a writable dynamic section absolute.
inline Relocations relocations_in(const ElfW(Dyn) * entry, uintptr_t base) {
  uintptr_t table = 0, calls = 0, symbols = 0, names = 0;
  size_t count = 0, call_count = 0, relative = 0;
  for (; entry->d_tag != DT_NULL; ++entry) {
    const uintptr_t value = entry->d_un.d_val, address = value < base ? value + base : value;
    if (entry->d_tag == DT_RELA) table = address;
    if (entry->d_tag == DT_JMPREL) calls = address;
    if (entry->d_tag == DT_SYMTAB) symbols = address;
    if (entry->d_tag == DT_STRTAB) names = address;
    if (entry->d_tag == DT_RELASZ) count = value / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_PLTRELSZ) call_count = value / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_RELACOUNT) relative = value;
  }
  if (!symbols || !names || relative > count) return {};
  return {std::span(reinterpret_cast<const ElfW(Rela)*>(table), count).subspan(relative),
          std::span(reinterpret_cast<const ElfW(Rela)*>(calls), call_count),
          reinterpret_cast<const ElfW(Sym)*>(symbols), reinterpret_cast<const char*>(names)};
}

}  // namespace gpumemtrace::loader
