// What --help says beneath the options.
#pragma once
#include <string>
#include <string_view>

namespace gpumemtrace::analyzer {

// Examples for a subcommand or, given no name, for the command as a whole.
std::string help_footer(std::string_view subcommand);

}  // namespace gpumemtrace::analyzer
