#pragma once
#include <elfutils/libdw.h>

#include "analyzer/symbols/names.h"

namespace gpumemtrace::analyzer::symbols {

// Names the addresses that the debug information covers, with their inlined functions.
void add_dwarf_names(Dwarf* dwarf, NamesByAddress& addresses);

}  // namespace gpumemtrace::analyzer::symbols
