// Names that are kept in the trace, so that they outlive the binaries.
#pragma once
#include <filesystem>

#include "analyzer/symbols/names.h"

namespace gpumemtrace::analyzer::symbols {

using NamesByFrame = std::map<int64_t, Names>;

// Empty if none were stored.
NamesByFrame read_names(const std::filesystem::path& trace);

void write_names(const std::filesystem::path& trace, const NamesByFrame& frames);

}  // namespace gpumemtrace::analyzer::symbols
