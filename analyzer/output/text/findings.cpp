#include "analyzer/output/text/findings.h"

#include <fmt/ranges.h>

#include <utility>

#include "analyzer/output/sections/peak.h"
#include "analyzer/output/sections/sum.h"
#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/labels.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {
namespace {

using Style = Terminal::Style;

constexpr size_t kMostPlaces = 3, kMostHolders = 2, kMostRemedies = 5, kMostBriefRemedies = 4;

void print_rows(Terminal& out, std::string_view label, const std::vector<std::string>& texts) {
  Rows rows(label);
  for (const std::string& text : texts) out.line("{}{}", rows.lead(), text);
}

void print_callers(Terminal& out, const Line& line) {
  constexpr size_t kMostCallers = 4;
  const trace::Frame* callee = line.location;
  for (const trace::Frame* caller :
       std::span(line.callers).first(std::min(line.callers.size(), kMostCallers))) {
    // A script's top level mostly calls only its own main function.
    if (caller->function == "<module>" && caller->file == callee->file) break;
    out.line(Style::kFaint, "{:15}called from {}", "", frame_text(caller));
    callee = caller;
  }
}

void print_loop(Terminal& out, const Finding& finding) {
  // The headline has named any other.
  if (!finding.loop || !finding.loop->statement || finding.loop->unit == Unit::kIteration ||
      finding.loop->unit == Unit::kCall)
    return;
  print_line(out, Rows("loop").lead(), {finding.loop->statement});
}

void print_account(Terminal& out, const FailureSummary& failure) {
  constexpr size_t kMostShown = 5;
  constexpr int64_t kLeastShare = 20;
  const auto is_named = [](const AgedHolder& holder) { return !holder.path.empty(); };
  if (std::ranges::none_of(failure.holders, is_named)) return;
  out.line("  held by");
  for (const AgedHolder& holder :
       std::span(failure.holders).first(std::min(failure.holders.size(), kMostShown))) {
    if (holder.bytes < failure.allocated_bytes / kLeastShare) break;
    out.line("  {:>10}  {:<17}{}", size_text(holder.bytes), label_of(holder.age).name, holder_text(holder));
  }
}

void print_places(Terminal& out, const Finding& finding, Detail detail) {
  Rows rows(lines_label(finding).brief);
  const auto is_minor = [&](const Line& line) { return line.bytes < finding.lines.front().bytes / 10; };
  const size_t count = std::min<size_t>(std::ranges::find_if(finding.lines, is_minor) - finding.lines.begin(),
                                        detail == Detail::kBrief ? 1 : kMostPlaces);
  for (size_t index = 0; index < count; ++index) {
    print_line(out, rows.lead(), finding.lines[index],
               count > 1 ? fmt::format("  ({})", size_text(finding.lines[index].bytes)) : "");
    if (index == 0 && detail == Detail::kWhole) print_callers(out, finding.lines[index]);
  }
}

void print_holders(Terminal& out, const std::vector<Holder>& holders) {
  Rows rows("held by");
  for (size_t index = 0; index < std::min(holders.size(), kMostHolders); ++index) {
    if (holders[index].bytes < holders.front().bytes / 4) break;
    out.line("{}{}", rows.lead(), holder_text(holders[index]));
    if (const std::string note = holder_note(holders[index]); !note.empty())
      out.line("{}  {}", rows.lead(), note);
  }
}

void print_devices(Terminal& out, const std::vector<DeviceChange>& devices) {
  Rows rows("devices");
  for (const auto& [device, before, after] : devices) {
    out.line("{}GPU {}  {}{:>9}", rows.lead(), device,
             before ? fmt::format("{:>9} -> ", size_text(*before)) : "", size_text(after));
  }
}

}  // namespace

std::string title_of(Verdict verdict) {
  std::string title(label_of(verdict).name);
  for (char& letter : title) letter = static_cast<char>(toupper(letter));
  return title;
}

void print_finding(Terminal& out, Style style, std::string_view title, const Summary& summary,
                   const Finding& finding, Detail detail, const std::string& comparison, bool is_past) {
  const Wording wording = wording_of(*summary.processes[finding.process].trace, finding);
  out.line(style, "{} on {}{} {}", title, owners_text(summary, {{finding.process, finding.device}}),
           is_past ? ". Before:" : ":", wording.headline);
  if (!comparison.empty()) print_rows(out, "compared", {comparison});
  if (!finding.alike.empty()) print_rows(out, "also on", {owners_text(summary, finding.alike)});
  // A failure's own lines tell more of work that is simply too large.
  if (detail == Detail::kWhole || finding.verdict != Verdict::kDoesNotFit) print_places(out, finding, detail);
  print_holders(out, finding.holders);
  if (const auto text = missing_holder_text(summary, finding); !text.empty())
    print_rows(out, "held by", {std::string(text)});
  print_loop(out, finding);
  print_devices(out, finding.devices);
  if (is_past) return;
  print_rows(out, "seen", wording.evidence);
  const size_t most = detail == Detail::kBrief ? kMostBriefRemedies : kMostRemedies;
  print_remedies(out, std::span(finding.remedies).first(std::min(finding.remedies.size(), most)));
  if (detail == Detail::kWhole) print_rows(out, "ruled out", wording.ruled_out);
}

void print_headline(Terminal& out, Style style, std::string_view title, const Summary& summary,
                    const Finding& finding) {
  const std::string headline = wording_of(*summary.processes[finding.process].trace, finding).headline;
  out.line(style, "{} on {}: {}", title, owners_text(summary, {{finding.process, finding.device}}), headline);
  if (!finding.lines.empty())
    out.line("{}{}", Rows(lines_label(finding).brief).lead(), frame_text(finding.lines.front().main_frame()));
}

void print_failure(Terminal& out, const Summary& summary, const ProcessSummary& process, Detail detail) {
  const FailureSummary& failure =
      process.fatal_failure() ? *process.fatal_failure() : process.failures.back();
  const trace::Trace& trace = *process.trace;
  std::string where = owners_text(summary, {{process.index, failure.device}});
  if (failure.phase) where.append(" ").append(moment_text(trace, failure));
  const int64_t caught = trace.process.failures - 1 - (&process.failures.back() - &failure);
  if (failure.survived) {
    out.line(Style::kHeading, "The job caught {} and went on. The last was on {}:",
             count_text(trace.process.failures, "out-of-memory error"), where);
  } else {
    out.line(Style::kAlarm, "OUT OF MEMORY on {}{}", where,
             caught ? fmt::format(", after {} that the job caught", caught) : "");
  }
  if (failure.is_refusal()) {
    out.line("  CUDA refused {} {}{}", failure.library, request_text(failure.refused()),
             failure.has_size ? " in " + failure.api.value_or("") : "");
    print_line(out, "  at ", failure.request);
    if (failure.sum && !failure.survived && detail == Detail::kWhole)
      print_sums(out, trace, {{"then", &*failure.sum}});
    return;
  }
  out.line("  {} more was refused, with {} in tensors and {} reserved{}", size_text(failure.requested_bytes),
           size_text(failure.allocated_bytes), size_text(failure.reserved_bytes),
           failure.limit_bytes ? " of " + size_text(*failure.limit_bytes) : "");
  print_line(out, "  at ", detail == Detail::kBrief ? Line{failure.request.main_frame()} : failure.request);
  if (failure.survived) return;
  if (const std::string shape = shape_text(trace, failure); !shape.empty() && detail == Detail::kWhole)
    out.line("  {}", shape);
  print_composition(out, failure.kinds, failure.composition, detail);
  if (detail == Detail::kWhole) print_account(out, failure);
}

}  // namespace gpumemtrace::analyzer
