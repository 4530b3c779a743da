// The subcommands. Each returns the exit status.
#pragma once
#include "analyzer/command/launch.h"
#include "analyzer/model/job.h"

namespace gpumemtrace::analyzer {

constexpr int kFine = 0, kFound = 1, kTrouble = 2;

struct Options {
  std::vector<std::string> command, varied;
  std::optional<std::string> gpus;
  SimulationOptions simulation;
  RecordingOptions recording;
  std::vector<std::filesystem::path> traces, suppressions;
  std::filesystem::path old_trace, new_trace;
  std::filesystem::path report = "gpumemtrace.html", diff_page;
  std::filesystem::path exported;
  std::string format, moment, layer;
  std::optional<double> interval_seconds;
  std::optional<std::string> prometheus;
  std::string tolerance = "5%";
  std::optional<std::string> python;
  int timeout_seconds = 120;
  std::string probe;
  std::vector<int64_t> ranks;
  bool allow_missing_ranks = false;
  bool json = false, brief = false, no_source = false;
};

int run(const Options& options);
int simulate(const Options& options);
int find_what_fits(const Options& options);
int summary(const Options& options);
int leaks(const Options& options);
int report(const Options& options);
int diff(const Options& options);
int export_job(const Options& options);
int watch_job(const Options& options);
int warn_early(const Options& options);
int symbolize(const Options& options);
int run_doctor(const Options& options);
int run_probe(const Options& options);
int lib(const Options& options);
int load_for_python(const Options& options);
int explain_for_python(const Options& options);
int explain_for_notebook(const Options& options);

// The traces of the command that was last launched, with what only its parent knows stored in them.
Job load_recording(const Outcome& outcome);

// One line on stderr.
void notify(std::string_view message);

}  // namespace gpumemtrace::analyzer
