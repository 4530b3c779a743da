// Runs the `gpumemtrace` command that is installed with this library. Nothing in the job draws conclusions.
#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpumemtrace::recorder {

// Empty if the library's own file has gone.
std::filesystem::path command_path();

// What it printed before a final NUL, or nothing if it did not get so far. It is no child of the job's, and
// holds none of the job's files open. Call this on a thread that blocks all signals.
std::optional<std::string> run_command_detached(const std::vector<std::string>& arguments,
                                                const std::string& variable);

}  // namespace gpumemtrace::recorder
