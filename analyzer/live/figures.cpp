#include "analyzer/live/figures.h"

namespace gpumemtrace::analyzer::live {

std::optional<Ending> ProcessFigures::ending() const {
  const Ending read = ending_of(trace());
  return read == Ending::kRunning && !member().is_alive ? std::nullopt : std::optional(read);
}

std::optional<int64_t> ProcessFigures::bytes(const GpuStatus& gpu, trace::Layer layer) const {
  return is_running() ? gpu.bytes(layer) : std::nullopt;
}

std::optional<int64_t> ProcessFigures::peak_bytes(const GpuStatus& gpu, trace::Layer layer) const {
  const bool is_hosts = std::ranges::count(kHostLayers, layer) > 0;
  const trace::LayerTotals* totals = totals_of(trace(), is_hosts ? trace::kHost : gpu.device.device, layer);
  return totals && totals->peak_bytes > 0 ? totals->peak_bytes : gpu.bytes(layer);
}

DeviceUse ProcessFigures::use(const GpuStatus& gpu) const {
  const auto found = member().uses.find(gpu.device.device);
  return is_running() && found != member().uses.end() ? found->second : DeviceUse{};
}

std::optional<int64_t> ProcessFigures::time_to_failure_ns(int device) const {
  std::optional<int64_t> soonest;
  for (const Growth& growth : member().growth) {
    if (!is_running() || growth.device != device || !growth.full_ns) continue;
    const int64_t left_ns = std::max<int64_t>(0, *growth.full_ns - trace().process.duration_ns);
    soonest = std::min(left_ns, soonest.value_or(left_ns));
  }
  return soonest;
}

std::vector<ProcessFigures> by_process(const JobStatus& job_status) {
  std::vector<ProcessFigures> processes;
  for (auto first = job_status.gpus.begin(); first != job_status.gpus.end();) {
    const auto end = std::find_if(first, job_status.gpus.end(),
                                  [&](const GpuStatus& gpu) { return gpu.member != first->member; });
    processes.push_back({{first, end}});
    first = end;
  }
  return processes;
}

}  // namespace gpumemtrace::analyzer::live
