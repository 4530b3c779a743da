#pragma once
#include <string>

namespace gpumemtrace::analyzer::symbols {

// A symbol as a person would say it, "Pool::grow": no return type, template arguments or parameters, which
// can fill a screen, and nothing that the optimiser appended.
std::string function_name(std::string_view symbol);

}  // namespace gpumemtrace::analyzer::symbols
