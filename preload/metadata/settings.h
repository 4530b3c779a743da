// What the job's environment says about the recording, and about the process itself.
#pragma once
#include <filesystem>

#include "trace/rows.h"
#include "trace/sizes.h"

namespace gpumemtrace::recorder {

struct Settings {
  std::filesystem::path start_folder;  // relative paths are relative to it, wherever the job goes later
  std::string output;                  // a folder or a file pattern
  std::string manifest;                // a file in which `gpumemtrace run` collects the paths of traces
  std::string python_path{};
  std::string temporary_folder{};  // "TMPDIR=…", or empty
  std::string job_of_ranks{};      // the same in all ranks of one job, or empty
  bool native = false, full = false, kernels = false, quiet = false, cupti = true, nvml = true;
  double nvml_seconds = 2;
  int64_t max_size = kUsualMaxSize;
  std::vector<trace::Variable> memory_variables{};
  std::vector<std::string> complaints{};  // of variables that could not be used

  static Settings from_environment(std::filesystem::path start_folder);

  std::filesystem::path trace_path(const trace::Process& process) const;
};

trace::Process describe_this_process(std::optional<std::string> python);

}  // namespace gpumemtrace::recorder
