#pragma once
#include <sys/stat.h>

#include "analyzer/symbols/names.h"

namespace gpumemtrace::analyzer::symbols {

// Adds the text of each line whose file has not changed since `binary` was written.
void add_source_text(const struct stat& binary, NamesByAddress& addresses);

}  // namespace gpumemtrace::analyzer::symbols
