// A binary or a file of debug information: its identity and its symbols.
#pragma once
#include <elfutils/libdw.h>

#include <memory>

#include "analyzer/symbols/names.h"
#include "analyzer/symbols/regular_file.h"

namespace gpumemtrace::analyzer::symbols {

std::string in_hex(const void* bytes, ssize_t count);

class ElfFile {
 public:
  // Null unless the path leads to an ELF file.
  static std::unique_ptr<ElfFile> open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const struct stat& status() const { return file_.status(); }
  Elf* elf() const { return elf_.get(); }

  // Empty if it has none.
  std::string build_id() const;
  uint32_t checksum() const;

  // Null if it has no debug information.
  Dwarf* dwarf();
  // Whether that information refers to a file of dwz's, which libdw would open wherever it is.
  bool names_shared_file();

  // Gives each address that has no function yet the one whose symbol covers it.
  void add_symbols(NamesByAddress& addresses) const;

 private:
  explicit ElfFile(const std::filesystem::path& path) : path_(path), file_(path) {}

  std::filesystem::path path_;
  RegularFile file_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace gpumemtrace::analyzer::symbols
