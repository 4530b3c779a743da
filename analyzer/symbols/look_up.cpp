#include "analyzer/symbols/look_up.h"

#include <elfutils/libdwelf.h>

#include "analyzer/symbols/dwarf_names.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/source_text.h"
#include "trace/environment.h"
#include "trace/file_stamp.h"

namespace gpumemtrace::analyzer::symbols {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<ElfFile>;

std::vector<fs::path> debug_folders() {
  std::vector<fs::path> folders{"/usr/lib/debug"};
  if (const std::string own = variable("GPUMEMTRACE_DEBUG_DIR"); !own.empty())
    folders.push_back(fs::absolute(own));
  return folders;
}

File open_build(const fs::path& path, const std::string& build_id) {
  File file = ElfFile::open(path);
  return file && file->build_id() == build_id ? std::move(file) : nullptr;
}

File find_by_build_id(const std::string& build_id) {
  if (build_id.size() < 3) return nullptr;
  for (const fs::path& folder : debug_folders()) {
    const fs::path path = folder / ".build-id" / build_id.substr(0, 2) / (build_id.substr(2) + ".debug");
    if (File file = open_build(path, build_id)) return file;
  }
  return nullptr;
}

// In the places where GDB looks.
File find_by_debuglink(const ElfFile& binary) {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(binary.elf(), &checksum);
  if (!name) return nullptr;
  std::error_code ignored;
  const fs::path home = fs::canonical(binary.path(), ignored).parent_path();
  std::vector folders{home, home / ".debug"};
  for (const fs::path& folder : debug_folders()) folders.push_back(folder / home.relative_path());
  const std::string build_id = binary.build_id();
  for (const fs::path& folder : folders) {
    File file = open_build(folder / name, build_id);
    if (file && (!build_id.empty() || file->checksum() == checksum) && file->dwarf()) return file;
  }
  return nullptr;
}

// dwz moves what several files share into one more. Left to itself, libdw would take any file of that name.
void add_debug_names(ElfFile& file, NamesByAddress& addresses) {
  if (!file.dwarf()) return;
  const char* name = nullptr;
  const void* id = nullptr;
  File shared;
  if (const ssize_t length = dwelf_dwarf_gnu_debugaltlink(file.dwarf(), &name, &id); length > 0) {
    std::error_code ignored;
    shared = find_by_build_id(in_hex(id, length));
    if (!shared)
      shared = open_build(fs::canonical(file.path(), ignored).parent_path() / name, in_hex(id, length));
    if (!shared || !shared->dwarf() || shared->names_shared_file()) return;
    dwarf_setalt(file.dwarf(), shared->dwarf());
  }
  add_dwarf_names(file, addresses);
}

}  // namespace

ModuleState look_up(const std::string& path, const std::string& identity, NamesByAddress& addresses) {
  File binary = ElfFile::open(path);
  const ModuleState state = !binary ? ModuleState::kGone
                            : !identity.empty() && (identity == binary->build_id() ||
                                                    identity == trace::file_stamp(binary->status()))
                                ? ModuleState::kSame
                                : ModuleState::kChanged;
  if (state != ModuleState::kSame) binary.reset();

  File separate;
  if (!binary || !binary->dwarf()) separate = find_by_build_id(binary ? binary->build_id() : identity);
  if (binary && !binary->dwarf() && !separate) separate = find_by_debuglink(*binary);
  if (ElfFile* debug = separate ? separate.get() : binary.get()) {
    add_debug_names(*debug, addresses);
    add_source_text((binary ? *binary : *debug).status(), addresses);
  }
  for (const ElfFile* file : {binary.get(), separate.get()}) {
    if (file) file->add_symbols(addresses);
  }
  return state;
}

}  // namespace gpumemtrace::analyzer::symbols
