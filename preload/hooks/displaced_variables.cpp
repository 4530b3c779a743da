#include "preload/hooks/displaced_variables.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <span>

#include "preload/system/loader.h"
#include "preload/system/relocations.h"

namespace gpumemtrace::hooks {
namespace {

void restore_in(const dl_phdr_info& module, const loader::Module& own) {
  const uintptr_t base = module.dlpi_addr, page_size = getpagesize();
  loader::Relocations relocations;
  uintptr_t sealed_begin = 0, sealed_end = 0;
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const uintptr_t begin = base + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC)
      relocations = loader::relocations_in(reinterpret_cast<const ElfW(Dyn)*>(begin), base);
    if (segment.p_type != PT_GNU_RELRO) continue;
    sealed_begin = begin / page_size * page_size;
    sealed_end = (begin + segment.p_memsz) / page_size * page_size;
  }
  if (!relocations.symbols) return;
  for (const ElfW(Rela) & relocation : relocations.symbolic) {
    if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_GLOB_DAT) continue;
    auto* slot = reinterpret_cast<void**>(base + relocation.r_offset);
    const ElfW(Sym) & symbol = relocations.symbols[ELF64_R_SYM(relocation.r_info)];
    if (!own.contains(*slot) || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF)
      continue;
    const uintptr_t page = reinterpret_cast<uintptr_t>(slot) / page_size * page_size;
    const bool is_sealed = page >= sealed_begin && page < sealed_end;
    if (is_sealed && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE) != 0)
      continue;
    *slot = reinterpret_cast<void*>(base + symbol.st_value);
    if (is_sealed) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
  }
}

}  // namespace

void restore_displaced_variables() noexcept {
  struct Search {
    const loader::Module& own;
    uint64_t loads = 0;
  } search{loader::own_module()};
  static constinit std::atomic<uint64_t> loads_searched{0};
  const auto visit = [](dl_phdr_info* module, size_t, void* data) {
    Search& search = *static_cast<Search*>(data);
    search.loads = module->dlpi_adds;
    if (search.loads == loads_searched) return 1;
    if (module->dlpi_addr != search.own.base) restore_in(*module, search.own);
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  loads_searched = search.loads;
}

}  // namespace gpumemtrace::hooks
