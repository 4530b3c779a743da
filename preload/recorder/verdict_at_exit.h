// Puts the verdict in the log of a job that has died of a failure, since its disk may die with it.
#pragma once
#include <filesystem>

namespace gpumemtrace::recorder {

// Nothing in the job draws conclusions: this runs the command. False if that could not be done in time.
bool print_verdict(const std::filesystem::path& trace);

}  // namespace gpumemtrace::recorder
