#include <algorithm>
#include <array>
#include <span>

#include "analyzer/model/host.h"
#include "analyzer/output/sections/cupti.h"
#include "analyzer/output/sections/fit.h"
#include "analyzer/output/sections/peak.h"
#include "analyzer/output/sections/sum.h"
#include "analyzer/output/text/findings.h"
#include "analyzer/output/text/ranks.h"
#include "analyzer/output/text/text.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/labels.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

using Style = Terminal::Style;
using trace::Layer;

constexpr size_t kMostNotes = 4;
// The headings of each layer's lines.
constexpr std::array kHoldings{"Tensors", "", "Other CUDA memory", "Pinned memory", "", "Imported memory"};

void print_findings(Terminal& out, const Summary& summary, const char* if_none,
                    Detail detail = Detail::kWhole) {
  constexpr size_t kMostInBrief = 3;
  print_gaps(out, summary);
  size_t count = 0;
  const auto print = [&](Style style, std::string_view title, const Finding& finding) {
    if (detail == Detail::kWhole || (count == 0 && !summary.findings.empty())) {
      print_finding(out, style, title, summary, finding, detail);
    } else if (count < kMostInBrief) {
      print_headline(out, style, title, summary, finding);
    }
    if (count++ < kMostInBrief || detail == Detail::kWhole) out.blank();
  };
  for (const Finding& finding : summary.findings)
    print(is_alarm(finding) ? Style::kAlarm : Style::kHeading, title_of(finding.verdict), finding);
  for (const Finding& growth : summary.unclear_growth) print(Style::kHeading, "GROWING", growth);
  if (detail == Detail::kBrief && count > kMostInBrief)
    out.line("The summary has {}.", count_text(static_cast<int64_t>(count - kMostInBrief), "more finding"));
  const bool is_clear = has_no_fault(summary);
  if (is_clear && summary.is_cut_short()) {
    out.line("{} in what was recorded, but that is not the whole job.", if_none);
  } else if (is_clear) {
    summary.is_whole() ? out.line(Style::kGood, "{}.", if_none) : out.line("{} in the rest.", if_none);
  }
  for (const std::string& sentence : cut_short_sentences(summary))
    out.line(Style::kAlarm, "{}.", capitalised(sentence));
  if (is_clear || summary.is_cut_short()) out.blank();
}

void print_suppressions(Terminal& out, const Suppressions& suppressions) {
  if (suppressions.rules().empty()) return;
  out.line(Style::kHeading, "Suppressions");
  for (const Suppressions::Rule& rule : suppressions.rules()) {
    out.line("  {:>10} {:>12}  leak:{}", rule.stacks ? size_text(rule.bytes) : "",
             rule.stacks ? count_text(rule.stacks, "stack") : "no match", rule.pattern);
  }
  out.blank();
}

// Figures from a simulator must never pass for others.
void print_cautions(Terminal& out, const Summary& summary) {
  if (summary.is_simulated()) out.line(Style::kFaint, "The GPU was simulated.");
  if (std::ranges::count(summary.processes, Ending::kSnapshot, &ProcessSummary::ending))
    out.line(Style::kFaint, "A snapshot tells neither what holds a tensor nor what came before its history.");
}

void print_set_up(Terminal& out, const SetUp& set_up) {
  if (const std::string text = set_up_text(set_up); !text.empty()) out.line("  set-up: {}", text);
}

void print_phases(Terminal& out, const std::vector<PhaseSummary>& phases) {
  if (std::ranges::none_of(phases, &PhaseSummary::is_telling)) return;
  out.blank();
  out.line(Style::kHeading, "{:<38} {:<10} {:>7} {:>12} {:>12} {:>10}", "Phases", "", "calls", "first call",
           "later calls", "peak");
  const auto net = [](int64_t bytes) { return bytes ? change_text(bytes) : size_text(0); };
  for (const PhaseSummary& summary : phases) {
    if (!summary.is_telling()) continue;
    const trace::Phase& phase = *summary.phase;
    out.line("  {:<36} {:<10} {:>7} {:>12} {:>12} {:>10}", phase.name, name_of(phase.category), phase.calls,
             net(summary.first_net_bytes()), phase.calls > 1 ? net(summary.mean_later_net_bytes()) : "",
             size_text(summary.peak_bytes));
  }
}

// Ranks that fail alike are one finding, and its rank stands for them. So does one for those that went on.
void print_failures(Terminal& out, const Summary& summary, Detail detail = Detail::kWhole) {
  const size_t most = detail == Detail::kBrief ? 1 : 3;
  print_failed_attempts(out, summary);
  std::vector<size_t> fatal, survived;
  for (const Finding& finding : summary.findings) {
    if (finding.explains_failure && summary.processes[finding.process].fatal_failure() &&
        !std::ranges::count(fatal, finding.process))
      fatal.push_back(finding.process);
  }
  for (const ProcessSummary& process : summary.processes) {
    if (!process.failures.empty() && !process.fatal_failure()) survived.push_back(process.index);
    // Its cause is a leak that was suppressed.
    if (process.fatal_failure() && fatal.empty()) fatal.push_back(process.index);
  }
  for (const size_t index : std::span(fatal).first(std::min(fatal.size(), most))) {
    print_failure(out, summary, summary.processes[index], detail);
    if (detail == Detail::kWhole) print_set_up(out, summary.processes[index].set_up);
    out.blank();
  }
  if (survived.empty()) return;
  print_failure(out, summary, summary.processes[survived.front()], detail);
  survived.erase(survived.begin());
  if (!survived.empty()) out.line("  errors were also caught on {}", processes_text(summary, survived));
  out.blank();
}

bool are_same(const std::vector<Line>& one, const std::vector<Line>& other) {
  const auto key = [](const Line& line) { return std::pair(line.main_frame(), line.bytes); };
  return std::ranges::equal(one, other, {}, key, key);
}

void print_holdings(Terminal& out, const ProcessSummary& process, const LayerSummary& layer) {
  const char* name = kHoldings[static_cast<size_t>(layer.totals.layer)];
  const auto print = [&](const char* moment, const std::vector<Line>& lines) {
    if (lines.empty()) return;
    if (&lines == &layer.at_end && are_same(lines, layer.at_peak))
      return out.line("  {} {}: as at the peak", name, moment);
    out.line(Style::kHeading, "  {} {}", name, moment);
    print_lines(out, lines);
  };
  print("at the peak", layer.at_peak);
  print(process.trace->running ? "now" : "at the end", layer.at_end);
}

void print_device(Terminal& out, const ProcessSummary& process, const DeviceSummary& summary,
                  const DeviceSummary* highest) {
  const trace::Device& device = summary.device;
  std::string title = device.device == trace::kHost ? "Host" : fmt::format("GPU {}", device.device);
  if (device.name) title += fmt::format("  {}", *device.name);
  if (device.capacity_bytes) title += fmt::format(", {}", size_text(*device.capacity_bytes));
  out.blank();
  out.line(Style::kHeading, "{}", title);
  out.line(Style::kFaint, "  {:<8} {:>10} {:>10} {:>12}", "layer", "peak",
           process.trace->running ? "now" : "at end", "allocations");
  for (const auto& [name, layer] : summary.layers) {
    out.line(
        "  {:<8} {:>10} {:>10} {:>12}  {}", name_of(name), size_text(layer.totals.peak_bytes),
        size_text(layer.totals.live_bytes),
        name == Layer::kReserved || name == Layer::kProcess ? "" : std::to_string(layer.totals.allocations),
        name == Layer::kDriver && process.ending == Ending::kSnapshot
            ? "PyTorch's part alone: a snapshot has no other library's"
            : label_of(name).meaning);
  }
  if (summary.sum_at_peak && summary.sum_at_end) {
    print_sums(out, *process.trace,
               {{"at peak", &*summary.sum_at_peak},
                {process.trace->running ? "now" : "at end", &*summary.sum_at_end}});
  }
  if (summary.peak && summary.kinds_at_peak.is_known() && !summary.peak->is_at_failure &&
      &summary != highest) {
    out.line(Style::kHeading, "  Kinds at the peak");
    print_composition(out, summary.kinds_at_peak, summary.peak->composition, Detail::kWhole);
  }
  for (const auto& [name, layer] : summary.layers) print_holdings(out, process, layer);
}

void print_sources(Terminal& out, const trace::Trace& trace) {
  out.blank();
  if (const trace::HostMemory* host = host_at(trace, trace::HostMoment::kTightest)) {
    out.line(Style::kFaint, "Host memory: at least {} of {}'s {} stayed free", size_text(host->room_bytes()),
             owner_of_limit(*host), size_text(host->limit_bytes()));
  }
  if (ending_of(trace) != Ending::kSnapshot) print_cupti(out, trace);
  out.line(Style::kFaint, "Trace: {}", short_path(trace.path));
}

}  // namespace

void print_leaks(Terminal& out, const Summary& summary, const Suppressions& suppressions) {
  print_findings(out, summary, "No leak was found");
  print_suppressions(out, suppressions);
  print_cautions(out, summary);
}

void print_verdicts(Terminal& out, const Summary& summary, const Suppressions& suppressions) {
  print_findings(out, summary, "No leak or other fault was found");
  print_suppressions(out, suppressions);
  print_failures(out, summary);
  print_cautions(out, summary);
}

void print_summary(Terminal& out, const Summary& summary, const Suppressions& suppressions,
                   const std::vector<int64_t>& ranks) {
  const std::vector<size_t> shown = processes_to_show(summary, ranks);

  print_findings(out, summary, "No leak or other fault was found");
  print_suppressions(out, suppressions);
  print_failures(out, summary);
  const DeviceSummary* highest = print_highest_peak(out, summary, Detail::kWhole);
  print_ranks(out, summary, shown);
  for (const size_t index : shown) {
    const ProcessSummary& process = summary.processes[index];
    if (index != shown.front()) out.blank();
    print_process(out, "", process);
    if (!process.fatal_failure()) print_set_up(out, process.set_up);
    print_phases(out, process.phases);
    for (const auto& [number, device] : process.devices) {
      if (number != trace::kHost) print_device(out, process, device, highest);
    }
    if (process.devices.contains(trace::kHost))
      print_device(out, process, process.devices.at(trace::kHost), highest);
    print_sources(out, *process.trace);
  }
  if (const auto fit = fit_of(summary)) {
    out.blank();
    print_fit(out, summary, *fit, Detail::kWhole);
  }
}

void print_answer(Terminal& out, const Summary& summary) {
  if (const auto fit = fit_of(summary)) {
    print_fit(out, summary, *fit, Detail::kBrief);
    out.blank();
  }
  print_findings(out, summary, "No leak or other fault was found", Detail::kBrief);
  print_failures(out, summary, Detail::kBrief);
  if (std::ranges::none_of(summary.processes, &ProcessSummary::fatal_failure))
    print_highest_peak(out, summary, Detail::kBrief);
  std::set<std::string_view> notes;
  for (const ProcessSummary& process : summary.processes) {
    for (const std::string& note : process.notes) {
      if (notes.size() < kMostNotes && notes.insert(note).second) out.line("note: {}", note);
    }
  }
  const std::filesystem::path& first = summary.processes.front().trace->path;
  const std::string traces = short_path(summary.processes.size() == 1 ? first : first.parent_path() / "");
  out.line(Style::kFaint, "For the rest: gpumemtrace summary {}", traces.empty() ? "." : traces);
}

}  // namespace gpumemtrace::analyzer
