// Runs the `gpumemtrace` command that is installed with this library. Nothing in the job draws conclusions.
#pragma once
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpumemtrace::recorder {

// Empty if the library's own file has gone.
std::filesystem::path command_path();

struct CommandResult {
  std::optional<std::string> output;  // none unless it succeeded in time
  std::chrono::microseconds cpu_time{};
};

// The job gets no SIGCHLD, its `wait` finds no child, and the command holds none of its files open.
// Call it on a thread that blocks all signals.
CommandResult run_command_unseen(const std::vector<std::string>& arguments, const std::string& variable);

}  // namespace gpumemtrace::recorder
