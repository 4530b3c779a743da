// Which rank failed first.
#pragma once
#include <cstddef>
#include <optional>
#include <vector>

namespace gpumemtrace::analyzer {

struct ProcessSummary;

// How one attempt at the job went wrong. The numbers are places in the summary's processes.
struct FailedAttempt {
  int attempt = 1;
  std::optional<size_t> first{};  // empty if the times do not tell
  bool is_certain = false;
  std::vector<size_t> out_of_memory{}, others{};  // without the first
};

// The members are in the order of their ranks and starts.
std::optional<FailedAttempt> failed_attempt_of(int attempt,
                                               const std::vector<const ProcessSummary*>& members);

}  // namespace gpumemtrace::analyzer
