#pragma once
#include "analyzer/symbols/elf_file.h"

namespace gpumemtrace::analyzer::symbols {

// Names the addresses that the debug information covers, with their inlined functions.
void add_dwarf_names(ElfFile& file, NamesByAddress& addresses);

}  // namespace gpumemtrace::analyzer::symbols
