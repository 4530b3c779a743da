#include "analyzer/live/json.h"

#include "analyzer/live/figures.h"
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer::live {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json seconds_or_null(std::optional<int64_t> ns) { return ns ? Json(seconds(*ns)) : Json(); }

Json layers_json(const ProcessFigures& process, const GpuStatus& gpu, std::span<const trace::Layer> layers) {
  Json json = Json::object();
  for (const trace::Layer layer : layers) {
    if (const auto peak_bytes = process.peak_bytes(gpu, layer))
      json[name_of(layer)] = {{"bytes", or_null(process.bytes(gpu, layer))}, {"peak_bytes", *peak_bytes}};
  }
  return json;
}

Json process_json(const ProcessFigures& figures) {
  const trace::Trace& trace = figures.trace();
  const trace::Process& process = trace.process;
  const trace::Phase* phase = figures.is_running() ? trace.phase(process.phase) : nullptr;
  const auto ending = figures.ending();
  return {{"pid", process.pid},
          {"rank", or_null(process.rank)},
          {"host", process.host},
          {"ended", ending ? Json(name_of(*ending)) : Json()},
          {"exit_status", or_null(process.exit_status)},
          {"simulated", std::ranges::any_of(trace.devices, &trace::Device::is_simulated)},
          {"seconds", seconds(process.duration_ns)},
          {"phase_name", phase ? Json(phase->name) : Json()},
          {"forward_passes", process.progress.passes},
          {"optimizer_steps", process.progress.steps},
          {"failures", process.failures},
          {"dropped_events", process.dropped_events},
          {"layers", layers_json(figures, figures.gpus.front(), kHostLayers)}};
}

Json gpu_json(const ProcessFigures& process, const GpuStatus& gpu) {
  const DeviceUse use = process.use(gpu);
  Json kinds;
  if (use.kinds) {
    for (const trace::Kind kind : kKinds) kinds[name_of(kind)] = (*use.kinds)[static_cast<size_t>(kind)];
  }
  return {{"capacity_bytes", or_null(gpu.device.capacity_bytes)},
          {"layers", layers_json(process, gpu, kGpuLayers)},
          {"kinds", kinds},
          {"room_bytes", or_null(use.room_bytes)},
          {"seconds_to_failure", seconds_or_null(process.time_to_failure_ns(gpu.device.device))}};
}

Json leak_json(const ProcessFigures& process, const Growth& growth) {
  return {{"layer", name_of(growth.layer)},
          {"headline", growth.headline},
          {"place", growth.place},
          {"source", text_or_null(growth.source)},
          {"holder", text_or_null(growth.holder)},
          {"bytes_per_second", growth.bytes_per_second.value_or(0)},
          {"seconds_to_failure",
           growth.full_ns ? seconds_or_null(process.time_to_failure_ns(growth.device)) : Json()}};
}

}  // namespace

std::string json_line(const JobStatus& job_status, bool has_ended) {
  Json processes = Json::array(), devices = Json::array(), leaks = Json::array(), unclear = Json::array();
  for (const ProcessFigures& process : by_process(job_status)) {
    const auto owned = [&](int device, const Json& fields) {
      return joined({{"process_index", processes.size()},
                     {"pid", process.trace().process.pid},
                     {"rank", or_null(process.trace().process.rank)},
                     {"device", device_json(device)}},
                    fields);
    };
    for (const GpuStatus& gpu : process.gpus)
      devices.push_back(owned(gpu.device.device, gpu_json(process, gpu)));
    for (const Growth& growth : process.member().growth) {
      if (process.is_running())
        (growth.is_leak ? leaks : unclear).push_back(owned(growth.device, leak_json(process, growth)));
    }
    processes.push_back(process_json(process));
  }
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return dump({{"format", kJsonFormat},
               {"timestamp", seconds(now.count())},
               {"state", has_ended           ? "ended"
                         : processes.empty() ? "waiting"
                                             : "running"},
               {"command", text_or_null(job_status.command)},
               {"processes", std::move(processes)},
               {"devices", std::move(devices)},
               {"leaks", std::move(leaks)},
               {"unclear_growth", std::move(unclear)},
               {"warnings", job_status.warnings}},
              -1);
}

}  // namespace gpumemtrace::analyzer::live
