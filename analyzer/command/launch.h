// Runs the user's command, with the recorder, on simulated GPUs, or both.
#pragma once
#include <filesystem>
#include <vector>

#include "analyzer/command/gpus.h"
#include "analyzer/model/simulated_run.h"

namespace gpumemtrace::analyzer {

struct RecordingOptions {
  std::string output, max_size;
  bool native = false, full = false, kernels = false;
};

struct SimulationOptions {
  bool write_checkpoints = false, no_weights = false;
  std::optional<int64_t> steps, as_rank;
};

struct Outcome {
  int wait_status;
  std::vector<std::filesystem::path> traces;
  std::optional<SimulatedRun> simulated{};  // if it was both recorded and simulated
  bool had_disk_trouble = false;            // which the process has told itself
};

std::filesystem::path preload_library();

Outcome launch(const std::vector<std::string>& command, const std::optional<RecordingOptions>& recording,
               const std::optional<SimulatedGpus>& gpus, const SimulationOptions& simulation);

}  // namespace gpumemtrace::analyzer
