#include "analyzer/fit/trial.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "analyzer/command/child.h"
#include "analyzer/command/commands.h"
#include "trace/temporary_folder.h"

namespace gpumemtrace::analyzer {
namespace {

volatile sig_atomic_t has_stop_signal = 0;

// `launch` changes this process's environment, and the next run must start from the user's again.
class SavedEnvironment {
 public:
  SavedEnvironment() {
    for (char** entry = environ; entry && *entry; ++entry) entries_.emplace_back(*entry);
  }
  ~SavedEnvironment() {
    clearenv();
    for (const std::string& entry : entries_) {
      if (const size_t mark = entry.find('='); mark != std::string::npos)
        setenv(entry.substr(0, mark).c_str(), entry.c_str() + mark + 1, 0);
    }
  }
  SavedEnvironment(const SavedEnvironment&) = delete;
  SavedEnvironment& operator=(const SavedEnvironment&) = delete;

 private:
  Words entries_;
};

// While it lasts, a standard stream of ours, and so of the job's, is a file.
class Redirection {
 public:
  Redirection(int stream, const std::filesystem::path& path, int flags)
      : stream_(stream), saved_(fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    const int file = open(path.c_str(), flags, S_IRUSR | S_IWUSR);
    if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
    if (file == stream) return;
    dup2(file, stream);
    close(file);
  }
  ~Redirection() {
    dup2(saved_, stream_);
    close(saved_);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;

 private:
  int stream_, saved_;
};

Outcome launch_unseen(const Words& command, const SimulatedGpus& gpus, const SimulationOptions& simulation,
                      const std::filesystem::path& folder) {
  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  const SavedEnvironment environment;
  setenv("GPUMEMTRACE_QUIET", "1", 1);
  // Or else Python would write what it printed only after its error.
  setenv("PYTHONUNBUFFERED", "1", 0);
  // Nobody would see a question that the job asked.
  const Redirection input(STDIN_FILENO, "/dev/null", O_RDONLY);
  const Redirection output(STDOUT_FILENO, folder / "output", kAppend);
  const Redirection errors(STDERR_FILENO, folder / "output", kAppend);
  return launch(command, RecordingOptions{.output = folder / "", .max_size = ""}, gpus, simulation);
}

// As a terminal would show them, with only the last state of a progress bar.
Words last_lines(const std::filesystem::path& path) {
  // torchrun adds some fifty lines after a rank's error.
  constexpr size_t kMostLines = 100;
  constexpr std::streamoff kMostBytes = 64 << 10;
  std::ifstream file(path, std::ios::ate);
  file.seekg(std::max<std::streamoff>(0, file.tellg() - kMostBytes));
  Words lines;
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    std::ranges::replace(line, '\t', ' ');
    lines.push_back(line.substr(line.rfind('\r') + 1));
  }
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), kMostLines)));
  return lines;
}

std::optional<int64_t> highest_peak(const Summary& summary) {
  std::optional<int64_t> highest;
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& [number, device] : process.devices) {
      if (device.peak) highest = std::max(highest.value_or(0), device.peak->bytes);
    }
  }
  return highest;
}

}  // namespace

Trial::Trial(const Question& question, Settings values, bool is_limited)
    : settings(std::move(values)), has_limit(is_limited) {
  const TemporaryFolder folder;
  SimulatedGpus gpus = question.gpus;
  if (!has_limit) gpus.capacity_bytes = std::max(gpus.capacity_bytes, kNoLimitBytes);
  const Outcome outcome =
      launch_unseen(command_with(question.command, settings), gpus, question.simulation, folder.path());
  was_interrupted = last_child().stop_signal_ns.has_value();
  if (was_interrupted) {
    has_stop_signal = 1;
    return;
  }
  if (!outcome.traces.empty()) {
    job = load_recording(outcome);
    summary = summarise(job);
  }
  fit = evaluate_fit(outcome.simulated.value_or(SimulatedRun{}), summary);
  peak_bytes = highest_peak(summary);
  if (fit.answer == FitAnswer::kFits && fit.spare_bytes) {
    const int64_t used = gpus.capacity_bytes - *fit.spare_bytes;
    usage = Usage{peak_bytes.value_or(used - gpus.context_bytes()), question.gpus.capacity_bytes - used};
  }
  if (has_error() || outcome.had_disk_trouble) last_output = last_lines(folder.path() / "output");
}

FitAnswer Trial::answer() const { return usage && usage->spare_bytes < 0 ? FitAnswer::kFails : fit.answer; }

bool Trial::has_run_out() const {
  const auto was_refused = [](const ProcessSummary& process) {
    return std::ranges::count(process.refusals, false, &trace::Refusal::in_cache) > 0;
  };
  return fit.failure || fit.engine_refusal || std::ranges::any_of(summary.processes, was_refused);
}

void catch_stop_signals() {
  for (const int number : {SIGINT, SIGTERM}) {
    // One that is ignored stays so, for the job too.
    if (signal(number, [](int) { has_stop_signal = 1; }) == SIG_IGN) signal(number, SIG_IGN);
  }
}

bool is_interrupted() { return has_stop_signal; }

}  // namespace gpumemtrace::analyzer
