#include "analyzer/model/libraries.h"

#include <algorithm>
#include <array>
#include <map>

#include "analyzer/model/code.h"
#include "analyzer/symbols/native_code.h"

namespace gpumemtrace::analyzer {
namespace {

struct KnownLibrary {
  std::string_view name, file, function{};  // the beginnings of its files' and its functions' names
};

// Functions tell a library that was linked into another file.
constexpr std::array<KnownLibrary, 21> kKnownLibraries{{{"NCCL", "libnccl", "nccl"},
                                                        {"cuBLAS", "libcublas", "cublas"},
                                                        {"cuDNN", "libcudnn", "cudnn"},
                                                        {"cuFFT", "libcufft", "cufft"},
                                                        {"cuSOLVER", "libcusolver", "cusolver"},
                                                        {"cuSPARSE", "libcusparse", "cusparse"},
                                                        {"cuRAND", "libcurand"},
                                                        {"NVSHMEM", "libnvshmem"},
                                                        {"TensorRT", "libnvinfer"},
                                                        {"CUPTI", "libcupti"},
                                                        {kPyTorch, "libtorch"},
                                                        {kPyTorch, "libc10"},
                                                        {kPyTorch, "torch/"},
                                                        {"CuPy", "cupy"},
                                                        {"XLA", "xla_"},
                                                        {"XLA", "jax"},
                                                        {"XLA", "pjrt_"},
                                                        {"XLA", "torch_xla"},
                                                        {"TensorFlow", "libtensorflow"},
                                                        {"TensorFlow", "tensorflow/"},
                                                        {"Triton", "triton/"}}};

// They only pass a call on.
constexpr std::array kConduits{"libcuda.", "libcudart"};

std::string file_name_of(const trace::Frame& frame) { return std::filesystem::path(frame.file).filename(); }

bool is_conduit(const trace::Frame& frame) {
  return std::ranges::any_of(
      kConduits, [name = file_name_of(frame)](const char* start) { return name.starts_with(start); });
}

// By the file's own name first: NVIDIA's libraries are also shipped inside other packages.
std::string library_of_file(const trace::Frame& frame) {
  const auto installed = installed_path(frame.file);
  const std::string name = file_name_of(frame);
  const bool is_library = frame.module_offset && name.find(".so") != std::string::npos;
  for (const std::string_view path : {is_library ? std::string_view(name) : "", installed.value_or("")}) {
    for (const KnownLibrary& known : kKnownLibraries) {
      if (path.starts_with(known.file)) return std::string(known.name);
    }
  }
  if (installed) return std::string(trace::package_of(*installed));
  const bool is_systems = is_library && (frame.file.starts_with("/usr/") || frame.file.starts_with("/lib"));
  return is_systems ? name.substr(0, name.find('.')) : std::string(kOwnCode);
}

const KnownLibrary* library_of_function(std::string_view function) {
  const auto* const found = std::ranges::find_if(kKnownLibraries, [&](const KnownLibrary& known) {
    return !known.function.empty() && function.size() > known.function.size() &&
           function.starts_with(known.function) &&
           isupper(static_cast<unsigned char>(function[known.function.size()]));
  });
  return found == kKnownLibraries.end() ? nullptr : found;
}

}  // namespace

std::string library_of(const trace::Trace& trace, int64_t stack, int64_t native_stack) {
  const trace::Frame* caller = nullptr;
  for (const trace::Stack* node : path_of(trace, native_stack)) {
    const trace::Frame& frame = trace.frame(node->frame);
    if (!caller && is_conduit(frame)) continue;
    if (!caller) caller = &frame;
    if (frame.file != caller->file) break;
    if (const KnownLibrary* known = library_of_function(frame.function.value_or("")))
      return std::string(known->name);
  }
  if (stack && (!caller || is_foreign_caller(*caller))) caller = &trace.frame(trace.stack(stack).frame);
  return caller ? library_of_file(*caller) : "unknown code";
}

std::vector<LibraryTotals> totals_by_library(const trace::Trace& trace, int device, trace::Layer layer) {
  std::map<std::pair<std::string, bool>, LibraryTotals> by_name;
  for (const trace::Site& site : trace.sites) {
    if (site.device != device || site.layer != layer) continue;
    const std::string library = library_of(trace, site);
    LibraryTotals& totals =
        by_name.try_emplace({library, site.in_cache}, LibraryTotals{library, site.in_cache}).first->second;
    totals.allocations += site.allocations;
    totals.bytes_at_peak += site.bytes_at_peak;
    totals.live_bytes += site.live_bytes;
  }
  std::vector<LibraryTotals> all;
  all.reserve(by_name.size());
  for (auto& [name, totals] : by_name) all.push_back(std::move(totals));
  std::ranges::stable_sort(all, std::greater(), &LibraryTotals::bytes_at_peak);
  return all;
}

}  // namespace gpumemtrace::analyzer
