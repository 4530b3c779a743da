// The folder in which a simulated job's checkpoints are redirected. See simulator/checkpoints/.
#pragma once
#include <filesystem>
#include <optional>

namespace gpumemtrace::analyzer {

// Removes the real folders that the job made only to save in.
void remove_emptied_folders(const std::filesystem::path& store);

// The line that says what was redirected, if anything was.
std::optional<std::string> redirection_text(const std::filesystem::path& store);

}  // namespace gpumemtrace::analyzer
