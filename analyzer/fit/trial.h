// One run of the user's command on the simulator, and what came of it.
#pragma once
#include "analyzer/command/launch.h"
#include "analyzer/fit/variables.h"
#include "analyzer/results/fit.h"

namespace gpumemtrace::analyzer {

// Far more than any card has, and little enough for a job that fills its card to come to an end.
constexpr int64_t kNoLimitBytes = int64_t{4} << 40;

struct Question {
  Words command;
  Variation variation;
  SimulatedGpus gpus;
  SimulationOptions simulation;
};

// Its parts point into each other. The job's output and its traces go to a temporary folder.
struct Trial {
  Trial(const Question& question, Settings values, bool is_limited);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // For the card that was asked about, even if the run had no limit.
  FitAnswer answer() const;
  bool has_run_out() const;
  // A job that ran out of memory and went on is too large as it is, although its answer is unknown.
  bool is_undecided() const { return fit.answer == FitAnswer::kUnknown && !has_run_out(); }
  // The job ended badly, and not for want of GPU memory.
  bool has_error() const { return is_undecided() && !fit.run.bad_ending.empty(); }
  int64_t shortfall_bytes() const { return fit.failure ? fit.failure->shortfall_bytes().value_or(0) : 0; }

  Settings settings;
  bool has_limit, was_interrupted = false;
  Job job{};
  Summary summary{};
  Fit fit{};
  std::optional<int64_t> peak_bytes{};  // of the tensors on the fullest GPU, as far as the job got
  std::optional<Usage> usage{};
  Words last_output{};  // if there was an error
};

// From now on, Ctrl-C and SIGTERM end only the run that is under way.
void catch_stop_signals();
bool is_interrupted();

}  // namespace gpumemtrace::analyzer
