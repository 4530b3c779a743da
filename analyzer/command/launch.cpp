#include "analyzer/command/launch.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <set>

#include "analyzer/command/checkpoint_store.h"
#include "analyzer/command/child.h"
#include "analyzer/command/commands.h"
#include "analyzer/command/one_rank.h"
#include "simulator/checkpoints/layout.h"
#include "simulator/machine/settings.h"
#include "trace/environment.h"
#include "trace/sizes.h"
#include "trace/temporary_folder.h"

namespace gpumemtrace::analyzer {
namespace {

namespace fs = std::filesystem;

fs::path library_folder() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib"; }

// LD_PRELOAD splits at spaces and colons, and has no way to quote them.
fs::path preloadable(const fs::path& folder, const fs::path& scratch) {
  if (folder.string().find_first_of(" :") == std::string::npos) return folder;
  fs::create_directory_symlink(folder, scratch / "lib");
  return scratch / "lib";
}

void set(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ':' + second;
}

void set_to_new_file(const char* name, const fs::path& file) {
  std::ofstream(file).close();
  set(name, file);
}

// An unusable folder is refused now, and not after the job has run unrecorded.
void check_writable(const std::string& output) {
  fs::path folder = fs::current_path() / output.substr(0, output.find('%'));
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) folder = folder.parent_path();
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (access((folder / "").c_str(), W_OK | X_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write traces in " + folder.string());
  }
}

std::string without_codes(const std::string& name) {
  std::string text;
  for (const char letter : name) text.append(letter == '%' ? 2 : 1, letter);
  return text;
}

// So that processes which start in other folders write to the same one.
std::string absolute_output(const std::string& output) {
  std::error_code ignored;
  if (fs::is_directory(output, ignored)) return fs::current_path() / output;
  return fs::path(without_codes(fs::current_path())) / output;
}

void set_up_recording(const RecordingOptions& options, const fs::path& libraries, const fs::path& manifest) {
  // First, so that no other preload keeps a call from us.
  set("LD_PRELOAD", joined(libraries / preload_library().filename(), variable("LD_PRELOAD")));
  const std::string output = options.output.empty() ? variable("GPUMEMTRACE_OUTPUT") : options.output;
  check_writable(output);
  set("GPUMEMTRACE_OUTPUT", absolute_output(output));
  set_to_new_file("GPUMEMTRACE_MANIFEST", manifest);
  const std::string max_size = options.max_size.empty() ? variable("GPUMEMTRACE_MAX_SIZE") : options.max_size;
  if (!max_size.empty()) set("GPUMEMTRACE_MAX_SIZE", std::to_string(parse_max_size(max_size)));
  if (options.native) set("GPUMEMTRACE_NATIVE", "1");
  if (options.full) set("GPUMEMTRACE_FULL", "1");
  if (options.kernels) set("GPUMEMTRACE_KERNELS", "1");
}

void set_up_simulator(const SimulatedGpus& gpus, int devices, const fs::path& libraries,
                      const fs::path& ledger) {
  const fs::path simulator = libraries / "gpumemtrace/simulator";
  if (!fs::is_directory(simulator))
    throw std::runtime_error("the simulator is not installed in " + simulator.string());
  for (const fs::path& library : std::set<fs::path>(fs::directory_iterator(simulator / "preload"), {})) {
    set("LD_PRELOAD", joined(variable("LD_PRELOAD"), library));
  }
  // NVIDIA's driver has this name too, and PyTorch 2.1.0 opens it. A wheel can hold no link, and a copy would
  // be a second driver.
  const fs::path links = ledger.parent_path() / "driver";
  fs::create_directory(links);
  fs::create_symlink(simulator / "driver/libcuda.so.1", links / "libcuda.so");
  set("LD_LIBRARY_PATH", joined(joined(simulator / "driver", links), variable("LD_LIBRARY_PATH")));
  // A newer PyTorch refuses the version of cuDNN that the stand-in was built from.
  set("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK", "1");
  set("GPUMEMTRACE_SIM_DEVICES", std::to_string(devices));
  set("GPUMEMTRACE_SIM_CAPACITY", std::to_string(gpus.capacity_bytes));
  set_to_new_file("GPUMEMTRACE_SIM_LEDGER", ledger);
  if (!gpus.card) return;
  set("GPUMEMTRACE_SIM_NAME", gpus.card->name());
  set("GPUMEMTRACE_SIM_CAPABILITY", std::to_string(gpus.card->capability));
  set("GPUMEMTRACE_SIM_MULTIPROCESSORS", std::to_string(gpus.card->multiprocessors));
}

void set_up_shortcuts(const SimulationOptions& options) {
  if (options.no_weights) set("GPUMEMTRACE_SIM_NO_WEIGHTS", "1");
  if (options.steps) set("GPUMEMTRACE_SIM_STEPS", std::to_string(*options.steps));
}

void redirect_checkpoints(const fs::path& libraries, const fs::path& store) {
  // A run within a run sees what the outer one has saved.
  if (!variable(simulator::checkpoints::kStoreVariable).empty()) return;
  fs::create_directory(store);
  set(simulator::checkpoints::kStoreVariable, fs::canonical(store));
  const fs::path library = libraries / "gpumemtrace/simulator/checkpoints/libgpumemtrace_checkpoints.so";
  set("LD_PRELOAD", joined(variable("LD_PRELOAD"), library));
}

SimulatedRun simulated_run(const SimulatedGpus& gpus, const Outcome& outcome, const fs::path& log) {
  const int devices = std::min(gpus.count, simulator::kMaxDevices);
  SimulatedRun run{gpus.text(), gpus.capacity_bytes, std::vector<int64_t>(devices),
                   std::ssize(outcome.traces)};
  const int status = outcome.wait_status;
  if (WIFSIGNALED(status)) {
    run.bad_ending =
        fmt::format("was ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  } else if (status != 0) {
    run.bad_ending = fmt::format("exited with status {}", WEXITSTATUS(status));
  }
  read_simulator_log(log, run);
  return run;
}

}  // namespace

fs::path preload_library() {
  fs::path library = library_folder() / "libgpumemtrace.so";
  if (!fs::exists(library))
    throw std::runtime_error(library.string() + " is missing; install gpumemtrace again");
  return library;
}

Outcome launch(const std::vector<std::string>& command, const std::optional<RecordingOptions>& recording,
               const std::optional<SimulatedGpus>& gpus, const SimulationOptions& simulation) {
  const int devices = gpus ? gpus_on_host(*gpus, simulation.as_rank) : 0;
  if (gpus && simulation.as_rank) set_up_one_rank(*gpus, *simulation.as_rank, command.front());
  const TemporaryFolder scratch;
  const fs::path libraries = preloadable(library_folder(), scratch.path());
  if (recording) set_up_recording(*recording, libraries, scratch.path() / "manifest");
  if (gpus) set_up_simulator(*gpus, devices, libraries, scratch.path() / "ledger");
  if (gpus) set_up_shortcuts(simulation);
  if (gpus && simulation.no_weights) {
    set("LD_PRELOAD",
        joined(variable("LD_PRELOAD"), libraries / "gpumemtrace/simulator/host/libgpumemtrace_host.so"));
  }
  if (gpus && recording) set_to_new_file("GPUMEMTRACE_SIM_LOG", scratch.path() / "log");
  if (simulation.as_rank) std::ofstream(scratch.path() / "log") << "rank " << *simulation.as_rank << '\n';
  const fs::path store = scratch.path() / "checkpoints";
  if (gpus && !simulation.write_checkpoints) redirect_checkpoints(libraries, store);
  Outcome outcome{run_child(command), {}};
  remove_emptied_folders(store);
  if (const auto text = redirection_text(store)) notify(*text);
  std::ifstream manifest(scratch.path() / "manifest");
  for (std::string path; std::getline(manifest, path, '\0');) outcome.traces.emplace_back(path);
  outcome.had_disk_trouble = std::erase(outcome.traces, fs::path()) > 0;
  if (gpus && recording) outcome.simulated = simulated_run(*gpus, outcome, scratch.path() / "log");
  return outcome;
}

}  // namespace gpumemtrace::analyzer
