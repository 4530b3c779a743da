#include "preload/metadata/settings.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <fstream>
#include <sstream>

#include "preload/metadata/launchers.h"
#include "trace/environment.h"
#include "trace/liveness.h"
#include "trace/secrets.h"

namespace gpumemtrace::recorder {
namespace {

void read_nvml_seconds(Settings& settings) {
  std::istringstream text(variable("GPUMEMTRACE_NVML_SECONDS"));
  if ((text >> std::ws).eof()) return;
  double seconds = 0;
  if (text >> seconds && (text >> std::ws).eof() && seconds >= 0 && seconds <= 3600) {
    settings.nvml_seconds = seconds;
  } else {
    settings.complaints.push_back(fmt::format(
        "GPUMEMTRACE_NVML_SECONDS is not a number from 0 to 3600, so {} is used", settings.nvml_seconds));
  }
}

void read_max_size(Settings& settings) {
  try {
    if (const std::string text = variable("GPUMEMTRACE_MAX_SIZE"); !text.empty())
      settings.max_size = parse_max_size(text);
  } catch (const std::invalid_argument& error) {
    settings.complaints.push_back(fmt::format("GPUMEMTRACE_MAX_SIZE: {}, so 1GiB is used", error.what()));
  }
}

// A trace gets only these, since an environment holds secrets. docs/reference/trace-format.md lists them.
std::vector<trace::Variable> read_memory_variables() {
  std::vector<trace::Variable> variables;
  for (const char* name : {"PYTORCH_ALLOC_CONF",
                           "PYTORCH_CUDA_ALLOC_CONF",
                           "PYTORCH_NO_CUDA_MEMORY_CACHING",
                           "CUBLAS_WORKSPACE_CONFIG",
                           "CUBLASLT_WORKSPACE_SIZE",
                           "TORCH_CUBLASLT_UNIFIED_WORKSPACE",
                           "CUDNN_CONV_WSCAP_DBG",
                           "TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT",
                           "CUDA_MODULE_LOADING",
                           "CUDA_MODULE_DATA_LOADING",
                           "NCCL_BUFFSIZE",
                           "NCCL_CUMEM_ENABLE",
                           "NCCL_NVLS_ENABLE",
                           "NCCL_MIN_NCHANNELS",
                           "NCCL_MAX_NCHANNELS",
                           "TORCH_NCCL_AVOID_RECORD_STREAMS",
                           "XLA_PYTHON_CLIENT_PREALLOCATE",
                           "XLA_PYTHON_CLIENT_MEM_FRACTION",
                           "XLA_CLIENT_MEM_FRACTION",
                           "XLA_PYTHON_CLIENT_ALLOCATOR",
                           "TF_GPU_ALLOCATOR",
                           "TF_FORCE_GPU_ALLOW_GROWTH",
                           "CUPY_GPU_MEMORY_LIMIT",
                           "GPUMEMTRACE_SIM_RANK"}) {
    if (std::string value = variable(name); !value.empty()) variables.push_back({name, std::move(value)});
  }
  return variables;
}

std::string read_command() {
  std::ifstream file("/proc/self/cmdline");
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return trace::masked_command(words);
}

std::string expand(std::string_view pattern, const trace::Process& process) {
  std::string out;
  while (!pattern.empty()) {
    const std::string_view code = pattern.substr(0, 2);
    std::optional<std::string> value;
    if (code == "%p") value = std::to_string(process.pid);
    if (code == "%h") value = process.host;
    if (code == "%r") value = std::to_string(process.rank.value_or(0));
    if (code == "%%") value.emplace(1, '%');
    out += value.value_or(std::string(1, pattern[0]));
    pattern.remove_prefix(value ? 2 : 1);
  }
  return out;
}

}  // namespace

Settings Settings::from_environment(std::filesystem::path start_folder) {
  Settings settings{.start_folder = std::move(start_folder),
                    .output = variable("GPUMEMTRACE_OUTPUT"),
                    .manifest = variable("GPUMEMTRACE_MANIFEST"),
                    .python_path = variable("PYTHONPATH"),
                    .temporary_folder = variable("TMPDIR").empty() ? "" : "TMPDIR=" + variable("TMPDIR"),
                    .job_of_ranks = recorder::job_of_ranks(),
                    .native = flag("GPUMEMTRACE_NATIVE", false),
                    .full = flag("GPUMEMTRACE_FULL", false),
                    .kernels = flag("GPUMEMTRACE_KERNELS", false),
                    .quiet = flag("GPUMEMTRACE_QUIET", false),
                    .cupti = flag("GPUMEMTRACE_CUPTI", true),
                    .nvml = flag("GPUMEMTRACE_NVML", true),
                    .memory_variables = read_memory_variables(),
                    .complaints = find_mistyped_variables()};
  read_nvml_seconds(settings);
  read_max_size(settings);
  return settings;
}

std::filesystem::path Settings::trace_path(const trace::Process& process) const {
  std::error_code ignored;
  const bool is_plain_folder = std::filesystem::is_directory(start_folder / output, ignored);
  auto path = start_folder / (is_plain_folder ? output : expand(output, process));
  if (!path.has_filename() || std::filesystem::is_directory(path, ignored)) {
    path /= expand("gpumemtrace.%p.db", process);
  }
  return path;
}

trace::Process describe_this_process(std::optional<std::string> python) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  trace::Process process{
      .pid = getpid(),
      .host = host.data(),
      .command = read_command(),
      .python = std::move(python),
      .started_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(),
      .boot_id = trace::this_boot_id()};
  add_place_in_job(process);
  return process;
}

}  // namespace gpumemtrace::recorder
