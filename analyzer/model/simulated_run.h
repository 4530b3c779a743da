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
  std::set<std::string> unimplemented{};
  std::set<std::string> shortcuts{};  // that the simulator took; simulator/common/log.h lists them

  bool operator==(const SimulatedRun&) const = default;
};

// Adds the peaks, unimplemented calls and shortcuts that the simulator wrote down.
void read_simulator_log(const std::filesystem::path& log, SimulatedRun& run);

// Adds it to the trace's facts, and then to its file. Throws trace::Error if the file cannot take it.
void store_simulated_run(const SimulatedRun& run, trace::Trace& trace);

std::optional<SimulatedRun> simulated_run_of(const trace::Trace& trace);

}  // namespace gpumemtrace::analyzer
