#include <array>
#include <sstream>

#include "analyzer/command/commands.h"
#include "analyzer/command/doctor/checks.h"
#include "analyzer/command/doctor/probes.h"
#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer::doctor {
namespace {

using Style = Terminal::Style;

// Prints each check as it is made, since importing PyTorch takes a while.
class Report {
 public:
  void add(const char* subject, const Check& check) {
    constexpr std::array kWords{"ok", "-", "limited", "BROKEN"};
    constexpr std::array kStyles{Style::kPlain, Style::kPlain, Style::kHeading, Style::kAlarm};
    out_.line(kStyles[check.state], "{:<10} {:<8} {}", subject, kWords[check.state], check.text);
    for (const std::string& detail : check.details) out_.line("{:<19} {}", "", detail);
    std::istringstream fix(check.fix);
    const char* lead = "try";
    for (std::string line; std::getline(fix, line); lead = "") out_.line("{:<10} {:<8} {}", "", lead, line);
    worst_ = std::max(worst_, check.state);
    fflush(stdout);
  }

  int conclude(bool is_simulated) {
    out_.blank();
    if (worst_ == Check::kBroken) {
      out_.line(Style::kAlarm, "Not ready: fix what is marked BROKEN.");
    } else {
      out_.line(Style::kGood, "Ready to record{}.",
                worst_ == Check::kLimited ? ", within the limits above" : "");
    }
    if (is_simulated)
      out_.line(
          "The GPUs, the driver, NVML and CUPTI were simulated, which says nothing of this machine's own.");
    return worst_ == Check::kBroken ? kTrouble : kFine;
  }

 private:
  Terminal out_{stdout};
  Check::State worst_ = Check::kWorks;
};

// A test that fails when it is recorded is run again without, to tell whose fault it is.
struct Trial {
  Answer recorded, plain;
};

Trial try_recording(ProbeRunner& runner, const ProbeRunner::Command& command) {
  Trial trial{runner.record(command), {}};
  trial.plain = trial.recorded.trouble.empty() ? trial.recorded : runner.ask(command);
  return trial;
}

Answer find_python(ProbeRunner& runner, const std::optional<std::string>& named) {
  Answer python = runner.ask(runner.script(named.value_or("python"), kPythonProbe));
  if (!named && !python["version"].starts_with("3."))
    python = runner.ask(runner.script("python3", kPythonProbe));
  return python;
}

Check check_installation() try {
  return {Check::kWorks, fmt::format("gpumemtrace {}, {}", GPUMEMTRACE_VERSION, preload_library().string())};
} catch (const std::runtime_error& error) {
  return {Check::kBroken, error.what()};
}

int examine(const Options& options) {
  ProbeRunner runner{std::chrono::seconds(options.timeout_seconds)};
  Report report;
  const Check installation = check_installation();
  report.add("Library", installation);
  const Answer driver = runner.ask(ProbeRunner::own_probe("driver"));
  report.add("Driver", check_driver(driver));

  const bool can_record = has_gpu(driver) && installation.state == Check::kWorks;
  const Trial native = can_record ? try_recording(runner, ProbeRunner::own_probe("allocate")) : Trial{};
  report.add("Recording", can_record ? check_driver_recording(native.recorded, native.plain)
                                     : Check{Check::kAbsent, "not tried"});
  report.add("NVML", check_nvml(runner.ask(ProbeRunner::own_probe("nvml")), native.recorded));

  const Answer python = find_python(runner, options.python);
  report.add("Python", check_python(python, options.python.has_value()));
  Trial torch;
  if (python.trouble.empty() && python["version"].starts_with("3.")) {
    const ProbeRunner::Command job = runner.script(python["path"], kTorchProbe);
    torch = can_record ? try_recording(runner, job) : Trial{{}, runner.ask(job)};
    report.add("PyTorch", check_torch(torch.plain, driver));
    if (can_record && torch.plain.has("bytes")) report.add("Tensors", check_torch_recording(torch.recorded));
  }
  report.add("CUPTI", check_cupti(runner.ask(ProbeRunner::own_probe("cupti")), native.recorded, torch.plain));
  return report.conclude(is_simulated(driver));
}

}  // namespace
}  // namespace gpumemtrace::analyzer::doctor

namespace gpumemtrace::analyzer {

int run_doctor(const Options& options) try {
  return doctor::examine(options);
} catch (const doctor::Interrupted& interrupted) {
  raise(interrupted.signal);
  return kTrouble;
}

int run_probe(const Options& options) { return doctor::probe(options.probe) ? kFine : kTrouble; }

}  // namespace gpumemtrace::analyzer
