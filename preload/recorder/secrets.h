// Traces and reports get shared, and command lines hold tokens and passwords.
#pragma once
#include <string>
#include <vector>

namespace gpumemtrace::recorder {

// Joins the words with spaces. docs/promises.md says what becomes ***.
std::string masked_command(const std::vector<std::string>& words);

}  // namespace gpumemtrace::recorder
