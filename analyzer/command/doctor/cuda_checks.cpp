#include <fmt/format.h>

#include <algorithm>

#include "analyzer/command/doctor/checks.h"
#include "analyzer/command/doctor/probes.h"
#include "analyzer/model/quantities.h"
#include "trace/environment.h"

namespace gpumemtrace::analyzer::doctor {
namespace {

constexpr const char* kSimulate =
    "to try gpumemtrace without a GPU: gpumemtrace simulate 1x24GiB -- gpumemtrace doctor";

// By the codes of cuda.h.
std::string fix_driver(const Answer& driver) {
  const std::string status = driver["status"];
  if (driver.timed_out)
    return "see whether nvidia-smi hangs too, and what dmesg says; or allow more time with --timeout";
  if (!driver.has("path"))
    return fmt::format("install NVIDIA's driver, or start the container with --gpus all;\n{}", kSimulate);
  if (status == "34") return "that is the toolkit's stub: take its folder out of LD_LIBRARY_PATH";
  if (status == "802") return "start nvidia-fabricmanager, of the same version as the driver";
  if (status == "803" || status == "804") {
    return "libcuda does not match the kernel's driver: reboot after an upgrade, or take a cuda/compat "
           "folder off the library path";
  }
  if (const char* visible = getenv("CUDA_VISIBLE_DEVICES"); visible && (status == "100" || status == "101"))
    return fmt::format("CUDA_VISIBLE_DEVICES is '{}': unset it, or name a GPU that nvidia-smi -L lists",
                       visible);
  return "see whether nvidia-smi lists a GPU; on a cluster, run this in a job that was given one";
}

std::vector<std::string> gpus_of(const Answer& driver) {
  std::vector<std::pair<std::string, int>> runs;
  auto bytes = driver.found.lower_bound("bytes");
  for (auto [name, end] = driver.found.equal_range("gpu"); name != end && bytes->first == "bytes";
       ++name, ++bytes) {
    const std::string gpu = fmt::format("{}, {}", name->second, size_text(std::stoll(bytes->second)));
    if (runs.empty() || runs.back().first != gpu) runs.emplace_back(gpu, 0);
    ++runs.back().second;
  }
  std::vector<std::string> lines;
  lines.reserve(runs.size());
  for (const auto& [gpu, count] : runs) lines.push_back(fmt::format("{} x {}", count, gpu));
  return lines;
}

}  // namespace

bool is_simulated(const Answer& driver) {
  return driver["gpu"].starts_with("Simulated") ||
         driver["path"].find("/gpumemtrace/simulator/") != std::string::npos;
}
bool has_gpu(const Answer& driver) { return driver.trouble.empty() && driver.has("gpu"); }

Check check_driver(const Answer& driver) {
  const std::string found =
      driver.has("version") ? fmt::format("CUDA {}, {}", driver["version"], driver["path"]) : driver["path"];
  if (has_gpu(driver)) return {Check::kWorks, found, gpus_of(driver)};
  Check check{
      Check::kBroken, driver.trouble.empty() ? "it has no GPU" : driver.trouble, {}, fix_driver(driver)};
  if (!found.empty()) check.details.push_back(found);
  return check;
}

Check check_nvml(const Answer& nvml, const Answer& recording) {
  const char* loss = "so nvidia-smi's figure, the context's cost and other processes are not known";
  if (!nvml.trouble.empty()) {
    // NVML_ERROR_LIB_RM_VERSION_MISMATCH
    return {Check::kLimited,
            nvml.trouble,
            {loss},
            nvml["status"] == "18" ? "it does not match the kernel's driver: reboot after an upgrade"
            : nvml.has("path")
                ? "see whether nvidia-smi works, which uses the same library"
                : "it comes with NVIDIA's driver; in a container, add utility to NVIDIA_DRIVER_CAPABILITIES"};
  }
  const std::string found = fmt::format("driver {}, {}", nvml["version"], nvml["path"]);
  if (!recording.trace || recording.trace->process.nvml == "reading") return {Check::kWorks, found};
  const std::string& state = recording.trace->process.nvml;
  const char* fix =
      state.find("container") != std::string::npos ? "start the container with --pid=host"
      : state.find("older") != std::string::npos
          ? "upgrade the driver"
          : "see whether nvidia-smi shows a running job's memory; if not, go by the driver layer";
  return {Check::kLimited, state, {found, "so nvidia-smi's figure for the process is not known"}, fix};
}

Check check_cupti(const Answer& system, const Answer& native, const Answer& torch) {
  const char* loss = "it only adds detail: pool sizes, modules and --kernels";
  const std::string path = torch.has("cupti") ? torch["cupti"] : system["path"];
  const auto& trace = torch.trace ? torch.trace : native.trace;
  const std::string state = trace ? trace->process.cupti : "";
  if (state.starts_with("recording")) return {Check::kWorks, path.empty() ? state : path};
  if (!flag("GPUMEMTRACE_CUPTI", true))
    return {Check::kLimited, "turned off by GPUMEMTRACE_CUPTI", {loss}, "unset it"};
  if (getenv("CUDA_INJECTION64_PATH"))
    return {Check::kLimited,
            "left to the tool in CUDA_INJECTION64_PATH",
            {loss},
            "run the job outside that tool, or unset it"};
  if (path.empty()) {
    return {Check::kAbsent,
            "no libcupti was found",
            {loss},
            "PyTorch's CUDA wheels bring it; for another program, put the toolkit's extras/CUPTI/lib64 in "
            "LD_LIBRARY_PATH"};
  }
  if (state.empty()) return {Check::kAbsent, fmt::format("found but not tried: {}", path), {loss}};
  return {Check::kLimited,
          state,
          {path, loss},
          "stop other profilers, and use a libcupti no newer than the driver's CUDA version"};
}

Check check_driver_recording(const Answer& recorded, const Answer& plain) {
  if (!plain.trouble.empty()) {
    return {
        Check::kBroken,
        "the GPU cannot be used even without gpumemtrace: " + plain.trouble,
        {},
        "see in nvidia-smi whether GPU 0 is full or in exclusive mode; CUDA_VISIBLE_DEVICES picks another"};
  }
  const char* fix =
      "install gpumemtrace again, built for this machine's glibc, and try without any other LD_PRELOAD";
  if (!recorded.trouble.empty())
    return {Check::kBroken, "the test fails only when it is recorded: " + recorded.trouble, {}, fix};
  if (!recorded.trace) return {Check::kBroken, "the test ran, and no trace was written", {}, fix};
  const auto site =
      std::ranges::find(recorded.trace->sites, int64_t{kProbeBytes}, &trace::Site::allocated_bytes);
  if (site == recorded.trace->sites.end() || site->frees != 1)
    return {Check::kBroken, "the test's allocation is not in its trace", {}, fix};
  Check check{Check::kWorks, "an allocation from the driver, its release and its native stack"};
  for (const trace::Notice& notice : recorded.trace->notices) check.details.push_back(notice.text);
  if (site->native_stack && recorded.trace->stack(site->native_stack).parent) return check;
  return {Check::kLimited, "an allocation from the driver, without its native stack", check.details,
          "install gpumemtrace again, and keep lib/gpumemtrace/ beside libgpumemtrace.so"};
}

}  // namespace gpumemtrace::analyzer::doctor
