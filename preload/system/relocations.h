// The places in a loaded module that the dynamic loader binds to symbols.
#pragma once
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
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

// A word that holds a symbol's address.
struct Slot {
  void** address;
  void* sealed_page;  // null unless the loader has made it read-only

  // Call it under dl_iterate_phdr, whose lock keeps the module loaded, and others from sealing the page.
  bool write(void* value) const {
    if (sealed_page && mprotect(sealed_page, getpagesize(), PROT_READ | PROT_WRITE) != 0) return false;
    std::atomic_ref(*address).store(value);
    if (sealed_page) mprotect(sealed_page, getpagesize(), PROT_READ);
    return true;
  }
};

class Slots : public Relocations {
 public:
  explicit Slots(const dl_phdr_info& module) : base_(module.dlpi_addr) {
    for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      const uintptr_t begin = base_ + segment.p_vaddr;
      if (segment.p_type == PT_DYNAMIC)
        static_cast<Relocations&>(*this) = relocations_in(reinterpret_cast<const ElfW(Dyn)*>(begin), base_);
      if (segment.p_type != PT_GNU_RELRO) continue;
      sealed_begin_ = page_of(begin);
      sealed_end_ = page_of(begin + segment.p_memsz);
    }
  }

  Slot of(const ElfW(Rela) & relocation) const {
    const uintptr_t address = base_ + relocation.r_offset, page = page_of(address);
    return {reinterpret_cast<void**>(address),
            page >= sealed_begin_ && page < sealed_end_ ? reinterpret_cast<void*>(page) : nullptr};
  }

 private:
  static uintptr_t page_of(uintptr_t address) { return address - address % getpagesize(); }

  uintptr_t base_, sealed_begin_ = 0, sealed_end_ = 0;
};

}  // namespace gpumemtrace::loader
