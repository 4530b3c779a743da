#include <algorithm>
#include <array>

#include "analyzer/output/text.h"
#include "analyzer/output/text_lines.h"
#include "analyzer/output/words.h"

namespace gpumemtrace::analyzer {
namespace {

using Style = Terminal::Style;
using trace::Layer;

struct LayerWords {
  const char *meaning, *holdings;
};
constexpr std::array<LayerWords, 4> kLayerWords{{{"in use by PyTorch's tensors", "Tensors"},
                                                 {"tensors plus PyTorch's cache", ""},
                                                 {"all that was allocated from CUDA", "Other CUDA memory"},
                                                 {"page-locked host memory", "Pinned memory"}}};

void print_findings(Terminal& out, const Summary& summary) {
  for (const Finding& finding : summary.findings) {
    const auto& percent = finding.leak.percent_at_failure;
    out.line(Style::kAlarm, "LEAK  {}{}", leak_text(summary, finding),
             percent ? fmt::format(", {}% of the tensors at the failure", *percent) : "");
    print_lines(out, finding.leak.lines);
    out.blank();
  }
  for (const Finding& growth : summary.unclear_growth) {
    out.line(Style::kHeading,
             "GROWING  {} piled up on {}: a leak if this line is in a loop, and none if it ran once",
             size_text(growth.leak.bytes), owner_text(summary, growth));
    print_lines(out, growth.leak.lines);
    out.blank();
  }
  if (!summary.findings.empty() || !summary.unclear_growth.empty()) return;
  out.line("No leak was found.");
  out.blank();
}

// A job can survive failures, so the last is the one that matters.
void print_last_failure(Terminal& out, const ProcessSummary& process) {
  const auto& [failure, request, held] = process.failures.back();
  const int64_t count = process.trace->process.failures;
  out.line(Style::kAlarm, "OUT OF MEMORY  on {}{}, with {} in tensors and {} reserved",
           device_text(process.trace->process.rank, failure.device),
           count > 1 ? fmt::format(" (the last of {} times)", count) : "", size_text(failure.allocated_bytes),
           size_text(failure.reserved_bytes));
  print_line(out, fmt::format("  {:>10} {:>12}  ", size_text(failure.requested_bytes), "refused"), request);
  if (!held.empty()) out.line(Style::kHeading, "  Tensors at the failure");
  print_lines(out, held);
  out.blank();
}

bool are_same(const std::vector<Line>& one, const std::vector<Line>& other) {
  const auto key = [](const Line& line) { return std::pair(line.main_frame(), line.bytes); };
  return std::ranges::equal(one, other, {}, key, key);
}

void print_holdings(Terminal& out, const ProcessSummary& process, const LayerSummary& layer) {
  const char* name = kLayerWords[static_cast<size_t>(layer.totals.layer)].holdings;
  const auto print = [&](const char* moment, const std::vector<Line>& lines) {
    if (lines.empty()) return;
    if (!process.failures.empty() && are_same(lines, process.failures.back().held)) {
      return out.line("  {} {}: as at the failure", name, moment);
    }
    if (&lines == &layer.at_end && are_same(lines, layer.at_peak))
      return out.line("  {} {}: as at the peak", name, moment);
    out.line(Style::kHeading, "  {} {}", name, moment);
    print_lines(out, lines);
  };
  print("at the peak", layer.at_peak);
  print(process.trace->running ? "now" : "at the end", layer.at_end);
}

void print_device(Terminal& out, const ProcessSummary& process, const DeviceSummary& summary) {
  const trace::Device& device = summary.device;
  std::string title = device.device == trace::kHost ? "Host" : fmt::format("GPU {}", device.device);
  if (device.name) title += fmt::format("  {}", *device.name);
  if (device.capacity_bytes) title += fmt::format(", {}", size_text(*device.capacity_bytes));
  out.blank();
  out.line(Style::kHeading, "{}", title);
  out.line(Style::kFaint, "  {:<8} {:>10} {:>10} {:>12}", "layer", "peak",
           process.trace->running ? "now" : "at end", "allocations");
  for (const auto& [name, layer] : summary.layers) {
    out.line("  {:<8} {:>10} {:>10} {:>12}  {}", name_of(name), size_text(layer.totals.peak_bytes),
             size_text(layer.totals.live_bytes),
             name == Layer::kReserved ? "" : std::to_string(layer.totals.allocations),
             kLayerWords[static_cast<size_t>(name)].meaning);
  }
  for (const auto& [name, layer] : summary.layers) print_holdings(out, process, layer);
}

void print_sources(Terminal& out, const trace::Trace& trace) {
  int64_t records = 0;
  for (const trace::CuptiTotals& totals : trace.cupti_totals) records += totals.allocations + totals.frees;
  out.blank();
  out.line(Style::kFaint, "CUPTI: {} ({})", count_text(records, "memory record"), trace.process.cupti);
  out.line(Style::kFaint, "Trace: {}", short_path(trace.path));
}

}  // namespace

void print_summary(Terminal& out, const Summary& summary) {
  print_findings(out, summary);
  for (const ProcessSummary& process : summary.processes) {
    if (!process.failures.empty()) print_last_failure(out, process);
  }
  for (const ProcessSummary& process : summary.processes) {
    if (process.index) out.blank();
    print_process(out, "", process);
    for (const auto& [number, device] : process.devices) {
      if (number != trace::kHost) print_device(out, process, device);
    }
    if (process.devices.contains(trace::kHost)) print_device(out, process, process.devices.at(trace::kHost));
    print_sources(out, *process.trace);
  }
}

}  // namespace gpumemtrace::analyzer
