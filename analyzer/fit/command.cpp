// `gpumemtrace fit`. docs/reference/fit.md describes it.
#include <unistd.h>

#include <chrono>

#include "analyzer/command/commands.h"
#include "analyzer/fit/output.h"
#include "simulator/machine/settings.h"
#include "trace/environment.h"

namespace gpumemtrace::analyzer {
namespace {

// Enough for growth to show, and for the cache to settle.
constexpr int64_t kDefaultSteps = 10;

Question question_of(const Options& options) {
  Question question{options.command, parse_variation(options.varied, options.command),
                    parse_gpus(options.gpus.value_or("")), options.simulation};
  SimulationOptions& simulation = question.simulation;
  simulation.no_weights = true;
  simulation.steps = simulation.steps.value_or(kDefaultSteps);
  if (question.gpus.count > simulator::kMaxDevices && !simulation.as_rank) {
    simulation.as_rank = 0;
    notify(
        fmt::format("only {} ranks can run here, so one process plays rank 0 of {}; --as-rank picks another",
                    simulator::kMaxDevices, question.gpus.count));
  }
  return question;
}

// A line on stderr for each run. On a terminal it is begun as the run is, and written anew when it ends.
class RunLog {
 public:
  void begin(size_t number, const Settings& settings, bool has_limit) {
    title_ = fmt::format("run {}", number);
    if (!settings.empty()) title_ += ", " + settings_text(settings);
    if (!has_limit) title_ += ", with no limit";
    began_ = std::chrono::steady_clock::now();
    if (is_terminal_) fputs(printable(title_ + " ...").c_str(), stderr);
  }

  void end(const Trial& trial) {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began_;
    erase();
    Terminal out(stderr);
    out.line("{}: {} ({:.0f} s)", title_, outcome_text(trial), taken.count());
    if (trial.has_error() || !trial.last_output.empty()) print_error(out, trial);
  }

  void erase() const {
    if (is_terminal_) fputs("\r\x1b[K", stderr);
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) && variable("TERM") != "dumb";
  std::string title_;
  std::chrono::steady_clock::time_point began_;
};

// An estimate of the largest batch would only contradict what has been measured.
void drop_estimates(Scan& found) {
  for (Trial& trial : found.trials) {
    for (ProcessSummary& process : trial.summary.processes) {
      for (auto& [number, device] : process.devices) {
        if (device.peak) device.peak->largest_batch = {};
      }
    }
  }
}

}  // namespace

int find_what_fits(const Options& options) {
  const Question question = question_of(options);
  catch_stop_signals();
  RunLog log;
  Scan found;
  try {
    found = scan(question, {std::bind_front(&RunLog::begin, &log), std::bind_front(&RunLog::end, &log)});
  } catch (const std::exception& error) {
    log.erase();
    notify(error.what());
    return kTrouble;
  }
  if (question.variation.range) drop_estimates(found);
  Terminal out(stdout);
  options.json ? fmt::print("{}\n", scan_json(question, found)) : print_scan(out, question, found);
  return found.answer() == FitAnswer::kFits ? kFine : found.answer() == FitAnswer::kFails ? kFound : kTrouble;
}

}  // namespace gpumemtrace::analyzer
