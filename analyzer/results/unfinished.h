// Where a job's traces stop short of its work, so that a fault may lie in what they lack.
#pragma once
#include <string>
#include <vector>

namespace gpumemtrace::analyzer {

struct Summary;

// The numbers are places in the summary's processes.
struct Unfinished {
  std::vector<size_t> failed{};           // for another reason than GPU memory
  std::vector<size_t> stopped{};          // of which the recording ended first
  std::vector<size_t> without_history{};  // snapshots
  std::string job_failure{};              // of `run`'s command, for another reason than GPU memory

  bool empty() const {
    return failed.empty() && stopped.empty() && without_history.empty() && job_failure.empty();
  }
};

// The processes must have their attempts.
Unfinished find_unfinished(const Summary& summary);

}  // namespace gpumemtrace::analyzer
