#include <fmt/format.h>

#include <algorithm>

#include "analyzer/command/doctor/checks.h"
#include "trace/environment.h"

namespace gpumemtrace::analyzer::doctor {
namespace {

constexpr const char* kNamePython = "name the job's interpreter with --python PATH";

std::pair<int, int> release_of(const std::string& version) {
  char* dot = nullptr;
  const auto major = static_cast<int>(strtol(version.c_str(), &dot, 10));
  return {major, *dot == '.' ? static_cast<int>(strtol(dot + 1, nullptr, 10)) : 0};
}

int64_t tensor_peak(const trace::Trace& trace) {
  const auto tensors = std::ranges::find(trace.layers, trace::Layer::kTensor, &trace::LayerTotals::layer);
  return tensors == trace.layers.end() ? 0 : tensors->peak_bytes;
}

}  // namespace

Check check_python(const Answer& python, bool was_named) {
  if (!python.trouble.empty() || !python.has("version")) {
    const std::string cause = python.trouble.empty() ? "it does not answer as Python does" : python.trouble;
    if (was_named) return {Check::kBroken, cause, {}, kNamePython};
    return {Check::kAbsent, cause, {"programs without Python are recorded all the same"}, kNamePython};
  }
  const std::string found = fmt::format("{} {}, {}", python["kind"], python["version"], python["path"]);
  const auto release = release_of(python["version"]);
  if (python["kind"] == "CPython" && release >= std::pair(3, 8) && release <= std::pair(3, 14))
    return {Check::kWorks, found};
  return {Check::kLimited,
          found,
          {"its stacks cannot be read, so allocations get no Python lines"},
          "use CPython 3.8 to 3.14"};
}

Check check_torch(const Answer& torch, const Answer& driver) {
  if (torch.has("absent")) {
    return {Check::kAbsent,
            "not installed for this Python",
            {"CUDA's own allocations are recorded without it"},
            fmt::format("if the job uses PyTorch, activate its environment or {}", kNamePython)};
  }
  const std::string found =
      torch.has("cuda") ? fmt::format("{} for CUDA {}", torch["version"], torch["cuda"]) : torch["version"];
  if (!torch.trouble.empty()) {
    return {Check::kBroken,
            torch.has("version") ? found + " fails on the GPU" : "it cannot be imported",
            {torch.trouble},
            torch.timed_out ? "allow more time with --timeout"
                            : "this happens without gpumemtrace too: fix or reinstall PyTorch"};
  }
  if (!torch.has("cuda"))
    return {Check::kLimited, found + ", which is built without CUDA", {}, "install a CUDA build of PyTorch"};
  if (!torch.has("unavailable") || !has_gpu(driver)) return {Check::kWorks, found};
  Check check{Check::kBroken, found + " finds no GPU, though the driver has one", {}, "reinstall PyTorch"};
  if (!torch["unavailable"].empty()) check.details.push_back(torch["unavailable"]);
  if (release_of(torch["cuda"]) > release_of(driver["version"]))
    check.fix =
        fmt::format("upgrade the driver, or install a PyTorch for CUDA {} or earlier", driver["version"]);
  return check;
}

Check check_torch_recording(const Answer& recorded) {
  const char* fix =
      "try without any other LD_PRELOAD, and then with GPUMEMTRACE_AGENT=0 or GPUMEMTRACE_CUPTI=0";
  if (!recorded.trouble.empty())
    return {Check::kBroken, "PyTorch fails only when it is recorded: " + recorded.trouble, {}, fix};
  if (!recorded.trace) return {Check::kBroken, "PyTorch ran, and no trace was written", {}, fix};
  const trace::Trace& trace = *recorded.trace;
  Check check{Check::kLimited, {}};
  for (const trace::Notice& notice : trace.notices) check.details.push_back(notice.text);
  const bool has_lines = std::ranges::any_of(trace.frames, [](const trace::Frame& frame) {
    return frame.source.value_or("").starts_with("kept = ");
  });
  if (std::to_string(tensor_peak(trace)) != recorded["bytes"]) {
    if (recorded["allocator"] == "native") {
      check.text = fmt::format("{} bytes were recorded, where PyTorch counts {}", tensor_peak(trace),
                               recorded["bytes"]);
      check.fix = "use one of PyTorch's own builds, 1.13 or later; until then, go by the driver layer";
    } else {
      check.text = fmt::format("the allocator {} reports none, so they are in the driver layer",
                               recorded["allocator"]);
      check.fix =
          "for PyTorch's own figures, take backend: out of PYTORCH_CUDA_ALLOC_CONF and PYTORCH_ALLOC_CONF";
    }
  } else if (!has_lines) {
    check.text = "equal to PyTorch's own count, without Python lines";
    check.fix = "use CPython 3.8 to 3.14";
  } else if (trace.phases.empty()) {
    check.text = "equal to PyTorch's own count, with Python lines; no phases, kinds or holders";
    check.fix = flag("GPUMEMTRACE_AGENT", true) ? "use CPython 3.8 to 3.14, and one of PyTorch's own builds"
                                                : "unset GPUMEMTRACE_AGENT";
  } else {
    check.state = Check::kWorks;
    check.text = "equal to PyTorch's own count, with Python lines and phases";
  }
  return check;
}

}  // namespace gpumemtrace::analyzer::doctor
