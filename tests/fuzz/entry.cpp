// Hands libFuzzer's inputs to the target that FUZZ_TARGET names. Without one, it lists them.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "tests/fuzz/targets.h"
#include "trace/environment.h"
#include "trace/temporary_folder.h"

namespace gpumemtrace::fuzz {
namespace {

struct Target {
  std::string_view name;
  void (*run)(Input);
};

#define TARGET(name) \
  Target { #name, name }
constexpr std::array kTargets{TARGET(trace_reader),      TARGET(amounts),
                              TARGET(gpu_specs),         TARGET(suppressions),
                              TARGET(function_names),    TARGET(terminal_text),
                              TARGET(native_sources),    TARGET(nvtx_names),
                              TARGET(settings),          TARGET(launcher_variables),
                              TARGET(kernel_files),      TARGET(python_sources),
                              TARGET(package_names),     TARGET(command_secrets),
                              TARGET(simulator_log),     TARGET(allocator_messages),
                              TARGET(memory_map),        TARGET(variable_names),
                              TARGET(debug_information), TARGET(fat_binaries),
                              TARGET(visible_devices),   TARGET(secrets),
                              TARGET(varied_values),     TARGET(snapshot_pickles),
                              TARGET(snapshot_histories)};

const Target* chosen = nullptr;

}  // namespace

std::vector<std::string> parts_of(Input input, size_t fewest) {
  std::vector<std::string> parts;
  std::istringstream text{std::string(input)};
  for (std::string part; std::getline(text, part, '\0');) parts.push_back(part);
  parts.resize(std::max(parts.size(), fewest));
  return parts;
}

const std::filesystem::path& scratch_folder() {
  static const TemporaryFolder kFolder;
  return kFolder.path();
}

std::filesystem::path scratch_file(const std::filesystem::path& name, std::string_view content) {
  std::filesystem::path path = scratch_folder() / name;
  create_directories(path.parent_path());
  remove(path);  // ext4 flushes a file that is cut short and written again
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  chosen = std::ranges::find(kTargets, variable("FUZZ_TARGET"), &Target::name);
  if (chosen != kTargets.end()) return 0;
  for (const Target& target : kTargets) fmt::print("{}\n", target.name);
  exit(variable("FUZZ_TARGET").empty() ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t count) {
  chosen->run({bytes, count});
  return 0;
}

}  // namespace gpumemtrace::fuzz
