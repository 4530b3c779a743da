// The parsers that run inside the job. Any exception is a fault here, since it would end the recording.
#include <cstring>
#include <sstream>
#include <utility>

#include "preload/hooks/allocator_message.h"
#include "preload/hooks/nvtx_names.h"
#include "preload/metadata/launchers.h"
#include "preload/metadata/package_versions.h"
#include "preload/metadata/settings.h"
#include "preload/metadata/source_lines.h"
#include "preload/monitor/host.h"
#include "preload/stacks/memory_map.h"
#include "tests/fuzz/targets.h"
#include "trace/consistency.h"
#include "trace/environment.h"
#include "trace/secrets.h"

namespace gpumemtrace::fuzz {
namespace {

// Not setenv, which keeps every value for ever.
class Variables {
 public:
  Variables(Input input, std::vector<std::string> names)
      : names_(std::move(names)), entries_(parts_of(input, names_.size())) {
    for (size_t index = 0; index < names_.size(); ++index)
      putenv(entries_[index].insert(0, names_[index] + '=').data());
  }
  ~Variables() {
    for (const std::string& name : names_) unsetenv(name.c_str());
  }
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;

 private:
  std::vector<std::string> names_, entries_;
};

}  // namespace

void nvtx_names(Input input) {
  const trace::RangeName& range = hooks::range_named(input);
  expect(strlen(range.name) <= 60);
}

void settings(Input input) {
  const Variables variables(
      input, {"GPUMEMTRACE_OUTPUT", "GPUMEMTRACE_MAX_SIZE", "GPUMEMTRACE_NVML_SECONDS", "GPUMEMTRACE_FULL"});
  const auto read = recorder::Settings::from_environment(scratch_folder());
  expect(read.max_size >= 1'000'000 && read.nvml_seconds >= 0 && read.nvml_seconds <= 3600);
  expect(read.trace_path({.pid = 7, .host = "node"}).has_filename());
}

void variable_names(Input input) {
  std::string entry = "GPUMEMTRACE_" + std::string(input);
  char* entries[]{entry.data(), nullptr};
  char** const before = std::exchange(environ, entries);
  const std::vector<std::string> warnings = find_mistyped_variables();
  environ = before;
  expect(warnings.size() <= 1);
}

void launcher_variables(Input input) {
  const Variables variables(
      input, {"TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS", "SLURM_RESTART_COUNT", "RANK",
              "WORLD_SIZE", "LOCAL_RANK", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_RANK",
              "OMPI_COMM_WORLD_SIZE", "PMIX_RANK"});
  trace::Rows rows;
  recorder::add_place_in_job(rows.process);
  trace::check_consistency(rows);
}

// Whatever the files say, the reader must take the row.
void kernel_files(Input input) {
  const std::vector<std::string> parts = parts_of(input, 7);
  scratch_file("proc/meminfo", parts[0]);
  scratch_file("proc/self/status", parts[1]);
  scratch_file("proc/self/cgroup", parts[2]);
  const bool is_first_version = parts[2].find("memory") != std::string::npos;
  const std::filesystem::path group = is_first_version ? "sys/fs/cgroup/memory" : "sys/fs/cgroup";
  scratch_file(group / (is_first_version ? "memory.limit_in_bytes" : "memory.max"), parts[3]);
  scratch_file(group / (is_first_version ? "memory.usage_in_bytes" : "memory.current"), parts[4]);
  scratch_file(group / "memory.stat", parts[5]);
  scratch_file(group / (is_first_version ? "memory.oom_control" : "memory.events"), parts[6]);
  trace::Rows rows;
  if (const auto memory = monitor::Host(scratch_folder()).read()) rows.host_memory.push_back(*memory);
  remove_all(scratch_folder() / "sys");
  trace::check_consistency(rows);
}

void python_sources(Input input) {
  const std::vector<std::string> parts = parts_of(input, 4);
  scratch_file("job.py", parts[0]);
  const auto code =
      std::make_shared<stacks::Code>(stacks::Code{.minor = 8 + static_cast<int>(input.size() % 7),
                                                  .first_line = 1,
                                                  .line_table = parts[1],
                                                  .bytecode = parts[2],
                                                  .names = {parts[3]}});
  std::vector<trace::Frame> frames;
  std::vector<stacks::RunningLine> running;
  for (const char line : input.substr(0, 3)) {
    frames.push_back({.file = "job.py", .line = line % 16});
    running.push_back({"job.py", "", line % 16, code});
  }
  recorder::SourceLines(scratch_folder()).add_to(frames, running);
  for (const trace::Frame& frame : frames) expect(input.find(frame.source.value_or("")) != Input::npos);
}

void package_names(Input input) {
  std::vector<std::string> parts = parts_of(input, 3);
  std::erase(parts[0], '/');
  const auto packages = scratch_folder() / "site-packages";
  scratch_file(packages / (parts[0].substr(0, 200) + ".dist-info") / "RECORD", parts[1]);
  trace::Rows rows;
  rows.frames.push_back({.file = packages.string() + '/' + parts[2]});
  recorder::PackageVersions().add_to(rows);
  remove_all(packages);
}

void command_secrets(Input input) {
  constexpr const char* kSecret = "Zq81xWv7Lk20";
  std::vector<std::string> words = parts_of(input, 1);
  words.push_back(std::string("--password=") + kSecret);
  expect(trace::masked_command(words).find(kSecret) == std::string::npos ||
         input.find(kSecret) != Input::npos);
}

void secrets(Input input) {
  const std::string text(input);
  trace::Rows rows;
  rows.process.command = text;
  rows.frames = {{.file = text, .source = text}};
  rows.phases = {{.name = text}};
  rows.holders = {{.path = text}};
  const auto mask = [&] {
    trace::mask_secrets(rows);
    return std::tuple(rows.process.command, rows.frames[0].file, rows.frames[0].source, rows.phases[0].name,
                      rows.holders[0].path);
  };
  const auto once = mask();
  expect(mask() == once);
  // Whatever comes before it.
  constexpr const char* kSecret = "Zq81xWv7Lk20Zq81xWv7Lk20";
  std::string label = text + " hf_" + kSecret;
  trace::mask_text(label);
  expect(!label.ends_with(kSecret));
}

void allocator_messages(Input input) { expect(hooks::size_after(input, "\nFree") >= -1); }

void memory_map(Input input) {
  std::istringstream maps{std::string(input)};
  const std::string path = stacks::mapped_path(maps, 0x1000);
  expect(path.empty() || path.starts_with('/'));
}

}  // namespace gpumemtrace::fuzz
