// A job's figures by process, as its JSON and its Prometheus metrics give them.
#pragma once
#include "analyzer/live/job_status.h"
#include "analyzer/model/ending.h"

namespace gpumemtrace::analyzer::live {

inline constexpr std::array kGpuLayers{trace::Layer::kTensor, trace::Layer::kReserved, trace::Layer::kDriver,
                                       trace::Layer::kProcess, trace::Layer::kImported};
inline constexpr std::array kHostLayers{trace::Layer::kPinned, trace::Layer::kResident};

// It points into a `JobStatus`.
struct ProcessFigures {
  std::span<const GpuStatus> gpus;  // never empty

  const Member& member() const { return *gpus.front().member; }
  const trace::Trace& trace() const { return *gpus.front().trace; }
  // Nothing if it is over, and its end has not been read.
  std::optional<Ending> ending() const;
  bool is_running() const { return ending() == Ending::kRunning; }

  // A process that has ended holds nothing, whatever its trace said last.
  std::optional<int64_t> bytes(const GpuStatus& gpu, trace::Layer layer) const;
  std::optional<int64_t> peak_bytes(const GpuStatus& gpu, trace::Layer layer) const;
  DeviceUse use(const GpuStatus& gpu) const;
  // Nothing unless a leak is filling the device, which may be the host.
  std::optional<int64_t> time_to_failure_ns(int device) const;
};

std::vector<ProcessFigures> by_process(const JobStatus& job_status);

}  // namespace gpumemtrace::analyzer::live
