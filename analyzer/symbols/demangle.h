#pragma once
#include <string>

namespace gpumemtrace::analyzer::symbols {

// The symbol itself if it is not C++'s, or if it stands for more than 64 KiB of text.
std::string demangled(const std::string& symbol);

}  // namespace gpumemtrace::analyzer::symbols
