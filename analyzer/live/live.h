// Shows a running job. docs/reference/live.md describes it.
#pragma once
#include <filesystem>
#include <optional>
#include <vector>

namespace gpumemtrace::analyzer::live {

// Returns the job's traces once none is being written, or nothing if the user has quit.
std::vector<std::filesystem::path> follow(const std::vector<std::filesystem::path>& paths,
                                          std::optional<double> interval_seconds);

}  // namespace gpumemtrace::analyzer::live
