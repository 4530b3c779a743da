// Decides whether a running job should be warned of a leak. The library asks, and prints the warning.
#pragma once
#include <filesystem>
#include <string>

namespace gpumemtrace::analyzer::live {

// The first line has the bytes that the job may take before it asks again. Each further one is a warning:
// its level, its place and its text, with tabs between them.
std::string early_warnings(const std::filesystem::path& trace);

}  // namespace gpumemtrace::analyzer::live
