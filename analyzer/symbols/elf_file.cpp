#include "analyzer/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gelf.h>
#include <zlib.h>

#include <cstring>

#include "analyzer/symbols/function_name.h"

namespace gpumemtrace::analyzer::symbols {
namespace {

// One pass and no index: libtorch has half a million symbols, and a trace asks for a few dozen.
void add_symbols_of(Elf* elf, Elf_Scn* table, size_t strings, NamesByAddress& addresses) {
  Elf_Data* data = elf_getdata(table, nullptr);
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol); ++index) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    for (auto at = addresses.lower_bound(symbol.st_value);
         at != addresses.end() && at->first - symbol.st_value < symbol.st_size; ++at) {
      Names& names = at->second;
      const char* name = elf_strptr(elf, strings, symbol.st_name);
      if (!name || !*name) continue;
      if (names.empty()) names.emplace_back();
      if (!names.back().function) names.back().function = function_name(name);
    }
  }
}

}  // namespace

std::string in_hex(const void* bytes, ssize_t count) {
  const auto* first = static_cast<const uint8_t*>(bytes);
  return count > 0 ? fmt::format("{:02x}", fmt::join(first, first + count, "")) : "";
}

std::unique_ptr<ElfFile> ElfFile::open(const std::filesystem::path& path) {
  std::unique_ptr<ElfFile> opened(new ElfFile(path));
  if (!opened->file_) return nullptr;
  elf_version(EV_CURRENT);
  opened->elf_.reset(elf_begin(opened->file_.descriptor(), ELF_C_READ_MMAP, nullptr));
  return elf_kind(opened->elf()) == ELF_K_ELF ? std::move(opened) : nullptr;
}

// dwelf_elf_gnu_build_id would link in libdwfl, with its client for debuginfod.
std::string ElfFile::build_id() const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section));) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    if (!data) continue;
    GElf_Nhdr note;
    for (size_t next = 0, name = 0, id = 0; (next = gelf_getnote(data, next, &note, &name, &id));) {
      const auto* bytes = static_cast<const char*>(data->d_buf);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && memcmp(bytes + name, "GNU", 4) == 0)
        return in_hex(bytes + id, note.n_descsz);
    }
  }
  return {};
}

uint32_t ElfFile::checksum() const {
  size_t size = 0;
  const char* bytes = elf_rawfile(elf(), &size);
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size);
}

Dwarf* ElfFile::dwarf() {
  if (!dwarf_) dwarf_.reset(dwarf_begin_elf(elf(), DWARF_C_READ, nullptr));
  return dwarf_.get();
}

bool ElfFile::names_shared_file() {
  const char* name = nullptr;
  const void* id = nullptr;
  return dwarf() && dwelf_dwarf_gnu_debugaltlink(dwarf(), &name, &id) > 0;
}

void ElfFile::add_symbols(NamesByAddress& addresses) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section));) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
      add_symbols_of(elf(), section, header.sh_link, addresses);
  }
}

}  // namespace gpumemtrace::analyzer::symbols
