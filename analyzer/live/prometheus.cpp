#include "analyzer/live/prometheus.h"

#include <fmt/format.h>

#include <ranges>
#include <set>

#include "analyzer/live/figures.h"
#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer::live {
namespace {

using trace::Layer;

constexpr size_t kMostGpus = 1024, kMostLeaksOfDevice = 5, kLongestLabel = 200;

// A long value keeps its end, which names the file and the line, or the variable's last part.
std::string label(std::string_view name, std::string_view raw) {
  std::string value = printable(raw);
  if (value.size() > kLongestLabel) {
    size_t start = value.size() - (kLongestLabel - 3);
    while ((value[start] & 0xc0) == 0x80) ++start;
    value = "..." + value.substr(start);
  }
  std::string text = fmt::format("{}=\"", name);
  for (const char character : value) {
    if (character == '\\' || character == '"') text += '\\';
    text += character;
  }
  return text + '"';
}

// The format wants each metric's samples together, under one heading.
class Exposition {
 public:
  template <class Number>
  void add(std::string_view name, std::string_view help, std::string_view labels, Number value) {
    std::string& family = families_[std::string(name)];
    const auto out = std::back_inserter(family);
    if (family.empty()) {
      fmt::format_to(out, "# HELP gpumemtrace_{0} {1}\n# TYPE gpumemtrace_{0} {2}\n", name, help,
                     name.ends_with("_total") ? "counter" : "gauge");
    }
    fmt::format_to(out, "gpumemtrace_{}{} {}\n", name, labels.empty() ? "" : fmt::format("{{{}}}", labels),
                   value);
  }
  void add(std::string_view name, std::string_view help, std::string_view labels,
           std::optional<int64_t> value) {
    if (value) add(name, help, labels, *value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, family] : families_) all += family;
    return all;
  }

 private:
  std::map<std::string, std::string> families_;
};

std::string_view help_of(Layer layer) {
  switch (layer) {
    case Layer::kTensor:
      return "Memory in PyTorch's tensors.";
    case Layer::kReserved:
      return "Memory in PyTorch's tensors and its allocator's cache.";
    case Layer::kDriver:
      return "Memory that the process has allocated from CUDA.";
    case Layer::kPinned:
      return "Page-locked host memory.";
    case Layer::kProcess:
      return "Memory that nvidia-smi shows for the process.";
    case Layer::kImported:
      return "Memory that another process or API owns, opened by this one.";
    case Layer::kResident:
      return "Host memory of the process, without files.";
  }
  return "";
}

std::string process_labels(const trace::Process& process) {
  return fmt::format(R"({},pid="{}"{})", label("host", process.host), process.pid,
                     process.rank ? fmt::format(R"(,rank="{}")", *process.rank) : "");
}

// Layers overlap, so each is a metric of its own: a sum over a label must mean something.
void add_layers(const ProcessFigures& process, const GpuStatus& gpu, std::span<const Layer> layers,
                const std::string& labels, Exposition& out) {
  for (const Layer layer : layers) {
    out.add(fmt::format("{}_bytes", name_of(layer)), help_of(layer), labels, process.bytes(gpu, layer));
    out.add(
        fmt::format("{}_peak_bytes", name_of(layer)),
        fmt::format("The highest that gpumemtrace_{}_bytes has been, between scrapes too.", name_of(layer)),
        labels, process.peak_bytes(gpu, layer));
  }
}

void add_leaks(const ProcessFigures& process, int device, const std::string& labels, Exposition& out) {
  if (!process.is_running()) return;
  std::map<std::string, double> by_labels;
  for (const Growth& growth : process.member().growth) {
    if (growth.device != device || !growth.is_leak) continue;
    by_labels[fmt::format(R"({},layer="{}",{},{})", labels, name_of(growth.layer),
                          label("place", growth.place), label("holder", growth.holder))] +=
        growth.bytes_per_second.value_or(0);
  }
  std::vector<std::pair<std::string, double>> leaks(by_labels.begin(), by_labels.end());
  std::ranges::stable_sort(leaks, std::greater(), [](const auto& leak) { return leak.second; });
  for (const auto& [its_labels, rate] : std::views::take(leaks, kMostLeaksOfDevice))
    out.add("leak_bytes_per_second", "How fast a line leaks; 0 while it has paused.", its_labels, rate);
  if (process.member().analyzed_peaks)
    out.add("leaks", "Leaks that have been found, with those that have no series.", labels, leaks.size());
  if (const auto left_ns = process.time_to_failure_ns(device)) {
    out.add("time_to_failure_seconds", "Time until the leaks have taken all the room.", labels,
            static_cast<double>(*left_ns) / 1e9);
  }
}

void add_gpu(const ProcessFigures& process, const GpuStatus& gpu, const std::string& labels,
             Exposition& out) {
  add_layers(process, gpu, kGpuLayers, labels, out);
  out.add("capacity_bytes", "Memory of the card.", labels, gpu.device.capacity_bytes);
  const DeviceUse use = process.use(gpu);
  out.add("room_bytes", "How much more the process can keep before it runs out.", labels, use.room_bytes);
  if (use.kinds) {
    for (const trace::Kind kind : kKinds) {
      out.add("kind_bytes", "Memory in tensors, by what they are for.",
              fmt::format(R"({},kind="{}")", labels, name_of(kind)), (*use.kinds)[static_cast<size_t>(kind)]);
    }
  }
  add_leaks(process, gpu.device.device, labels, out);
}

void add_process(const ProcessFigures& figures, const std::string& labels, Exposition& out) {
  const trace::Process& process = figures.trace().process;
  out.add("recording", "1 while the process runs and is being recorded.", labels, int{figures.is_running()});
  out.add("succeeded", "1 once the process has exited with status 0.", labels, int{process.exit_status == 0});
  out.add("last_update_timestamp_seconds", "When the process wrote these figures.", labels,
          (static_cast<double>(process.started_ns) + static_cast<double>(process.duration_ns)) / 1e9);
  out.add("optimizer_steps_total", "Steps of the optimizer.", labels, process.progress.steps);
  out.add("forward_passes_total", "Calls of the model.", labels, process.progress.passes);
  // No counter, since a refusal that the job turns out to survive is taken back.
  out.add("out_of_memory_errors", "Out-of-memory errors so far.", labels, process.failures);
  out.add("dropped_events", "Events that were not recorded. Unless it is 0, figures may be wrong.", labels,
          process.dropped_events);
  add_layers(figures, figures.gpus.front(), kHostLayers, labels, out);
  add_leaks(figures, trace::kHost, labels, out);
  for (const GpuStatus& gpu : figures.gpus)
    add_gpu(figures, gpu, fmt::format(R"({},gpu="{}")", labels, gpu.device.device), out);
}

// The lowest comes first: those that will fail soonest, then those that have failed, then those that run.
auto priority_of(const ProcessFigures& figures) {
  int64_t left_ns = figures.time_to_failure_ns(trace::kHost).value_or(INT64_MAX);
  for (const GpuStatus& gpu : figures.gpus)
    left_ns = std::min(left_ns, figures.time_to_failure_ns(gpu.device.device).value_or(INT64_MAX));
  return std::tuple(left_ns, figures.trace().process.failures == 0, !figures.is_running());
}

}  // namespace

std::string prometheus_text(const Watch& watch) {
  const JobStatus job_status = job_status_of(watch);
  std::vector<ProcessFigures> processes = by_process(job_status);
  // A restarted container can reuse a host, a pid and a rank, and a series must not appear twice.
  std::ranges::stable_sort(processes, std::greater(), [](const ProcessFigures& process) {
    return std::pair(process.is_running(), process.trace().process.started_ns);
  });
  const size_t count = processes.size();
  std::set<std::string> seen;
  std::erase_if(processes, [&](const ProcessFigures& process) {
    return !seen.insert(process_labels(process.trace().process)).second;
  });
  std::ranges::stable_sort(processes, {}, priority_of);

  Exposition out;
  size_t gpus = 0, shown = 0;
  for (const ProcessFigures& process : processes) {
    gpus += process.gpus.size();
    if (gpus > kMostGpus) break;
    add_process(process, process_labels(process.trace().process), out);
    ++shown;
  }
  out.add("processes", "Processes of the job that have used a GPU.", "", count);
  out.add("omitted_processes", "Those of them that have no series.", "", count - shown);
  out.add("unreadable_traces", "Traces that cannot be read.", "",
          std::ranges::count_if(std::views::values(watch.members()),
                                [](const Member& member) { return !member.fault.empty(); }));
  return out.text();
}

}  // namespace gpumemtrace::analyzer::live
