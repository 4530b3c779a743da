// What `run --simulate` knows of a job and no recorder does. It is kept among the facts of each trace.
#pragma once
#include <set>

#include "trace/reader.h"

namespace gpumemtrace::analyzer {

struct SimulatedRun {
  std::string gpus{};  // "6 x A100-40GB"
  int64_t capacity_bytes = 0;
  std::vector<int64_t> peak_bytes{};  // of each GPU, by all processes together
  int64_t traces = 0;
  std::string bad_ending{};  // "exited with status 1"; empty if the job succeeded
  // simulator/common/log.h says what the rest are.
  std::set<std::string> unimplemented{}, unanswered{}, shortcuts{}, guesses{};
  std::string no_code{};
  int64_t spared_host_bytes = 0;  // of all processes together
  std::optional<int64_t> played_rank{};

  bool operator==(const SimulatedRun&) const = default;
};

// Adds what the simulator wrote down.
void read_simulator_log(const std::filesystem::path& log, SimulatedRun& run);

// Adds it to the trace's facts, and then to its file. Throws trace::Error if the file cannot take it.
void store_simulated_run(const SimulatedRun& run, trace::Trace& trace);

std::optional<SimulatedRun> simulated_run_of(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
