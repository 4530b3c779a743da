// Shows a running job. live.md and metrics.md in docs/reference/ describe it.
#pragma once
#include <filesystem>
#include <optional>
#include <vector>

#include "analyzer/live/metrics_server.h"

namespace gpumemtrace::analyzer::live {

// Returns the job's traces once none is being written, or nothing if the user has quit.
std::vector<std::filesystem::path> follow(const std::vector<std::filesystem::path>& paths,
                                          std::optional<double> interval_seconds);

// Prints a line for each update, and a last one when the job has ended.
void follow_as_json(const std::vector<std::filesystem::path>& paths, std::optional<double> interval_seconds);

// It outlasts the job, whose failure has yet to be scraped, and goes on with the next run in the same folder.
[[noreturn]] void follow_as_metrics(const std::vector<std::filesystem::path>& paths,
                                    std::optional<double> interval_seconds, MetricsServer& server);

}  // namespace gpumemtrace::analyzer::live
