#include "preload/metadata/ancestry.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "preload/system/loader.h"
#include "trace/fact_names.h"

namespace gpumemtrace::recorder {
namespace {

struct Ancestor {
  int64_t pid = 0, parent = 0;
  int64_t start_ticks = 0;  // since the boot; 0 if it is not known

  explicit Ancestor(const std::string& name) {
    constexpr int kFieldsBetween = 17;  // see proc_pid_stat(5)
    std::string text, field;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", name)), text, '\0');
    std::istringstream(text) >> pid;
    std::istringstream fields(text.substr(text.rfind(')') + 1));
    fields >> field >> parent;
    for (int count = 0; count < kFieldsBetween; ++count) fields >> field;
    fields >> start_ticks;
  }
};

bool is_shell(int64_t pid) {
  constexpr auto kShells =
      trace::names("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish", "nu", "busybox");
  std::error_code ignored;
  const auto program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  return std::ranges::count(kShells, program.stem().string()) > 0;
}

// Not by its environment, which a process that sets its title overwrites.
bool has_loaded(int64_t pid, const std::string& library) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    if (line.find(library) != std::string::npos) return true;
  }
  return false;
}

// What a shell starts in turn are separate runs, unless `gpumemtrace run` stands above it.
Ancestor outermost_preloaded(bool passes_shells) {
  const std::string library = std::filesystem::path(loader::own_module().path).filename();
  Ancestor outermost("self");
  while (has_loaded(outermost.parent, library) && (passes_shells || !is_shell(outermost.parent)))
    outermost = Ancestor(std::to_string(outermost.parent));
  return outermost;
}

// It errs low by up to a tick, so that a run never seems to begin before the one ahead of it has ended.
int64_t launch_delay_ns(const Ancestor& launcher, const trace::Process& process) {
  using namespace std::chrono;
  if (launcher.start_ticks == 0) return 0;
  const int64_t recorded_ns =
      nanoseconds(system_clock::now().time_since_epoch()).count() - process.started_ns;
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const nanoseconds launched = (launcher.start_ticks + 1) * (nanoseconds(seconds(1)) / sysconf(_SC_CLK_TCK));
  const nanoseconds age = seconds(uptime.tv_sec) + nanoseconds(uptime.tv_nsec) - launched;
  return std::max<int64_t>(0, age.count() - recorded_ns);
}

}  // namespace

std::string launcher_name(const Settings& settings) {
  const Ancestor launcher = outermost_preloaded(!settings.manifest.empty());
  return fmt::format("{}:{}", launcher.pid, launcher.start_ticks);
}

std::vector<trace::Fact> launch_facts(const Settings& settings, const trace::Process& process) {
  const bool is_under_run = !settings.manifest.empty();
  const Ancestor launcher = outermost_preloaded(is_under_run);
  std::vector<trace::Fact> facts{
      trace::lasting_fact("launch_delay_ns", std::to_string(launch_delay_ns(launcher, process))),
      trace::lasting_fact("folder", settings.start_folder)};
  if (is_under_run) {
    const auto scratch_folder = std::filesystem::path(settings.manifest).parent_path();
    facts.push_back(trace::lasting_fact("run", scratch_folder.filename()));
  } else if (launcher.start_ticks) {
    facts.push_back(trace::lasting_fact(
        "launcher", fmt::format("{}:{}:{}", process.host, launcher.pid, launcher.start_ticks)));
  }
  return facts;
}

}  // namespace gpumemtrace::recorder
