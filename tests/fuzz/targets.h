// One function for each parser. A fault is a crash, a sanitizer's report, a hang, or a broken `expect`.
#pragma once
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gpumemtrace::fuzz {

using Input = std::string_view;

void trace_reader(Input input);
void snapshot_pickles(Input input);
void snapshot_histories(Input input);

void amounts(Input input);
void gpu_specs(Input input);
void varied_values(Input input);
void suppressions(Input input);
void function_names(Input input);
void terminal_text(Input input);
void native_sources(Input input);
void simulator_log(Input input);
void debug_information(Input input);

void nvtx_names(Input input);
void settings(Input input);
void launcher_variables(Input input);
void kernel_files(Input input);
void python_sources(Input input);
void package_names(Input input);
void command_secrets(Input input);
void secrets(Input input);
void allocator_messages(Input input);
void memory_map(Input input);
void variable_names(Input input);

void fat_binaries(Input input);
void visible_devices(Input input);

inline void expect(bool holds) {
  if (!holds) abort();
}

// The input's parts between NULs, and then empty ones up to `fewest`.
std::vector<std::string> parts_of(Input input, size_t fewest);

// Both are within a folder that lasts as long as the process.
const std::filesystem::path& scratch_folder();
std::filesystem::path scratch_file(const std::filesystem::path& name, std::string_view content);

}  // namespace gpumemtrace::fuzz
