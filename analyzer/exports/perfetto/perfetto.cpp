// A Perfetto trace: a group of tracks for each process, on the clock of the first to start.
#include <set>

#include "analyzer/exports/export.h"
#include "analyzer/exports/names.h"
#include "analyzer/exports/perfetto/process_tracks.h"
#include "analyzer/model/gpu_work.h"
#include "analyzer/output/wording/lines.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer::exports {
namespace {

Message finding_arguments(const ProcessTracks& out, const Summary& summary, const Finding& finding) {
  Tracks& tracks = out.tracks;
  Message parts = tracks.argument("bytes", finding.bytes);
  if (!finding.lines.empty()) {
    const Line& line = finding.lines.front();
    parts.merge(out.origin_arguments(
        {line.location, line.inside.empty() ? nullptr : line.inside.front().frame}, finding.phase));
    std::string callers;
    for (const trace::Frame* caller : line.callers)
      callers += (callers.empty() ? "" : ", ") + frame_text(*caller);
    if (!callers.empty()) parts.merge(tracks.argument("called_from", callers));
  }
  if (const auto shape = finding.shape()) parts.merge(tracks.argument("shape", name_of(*shape)));
  if (finding.loop && finding.loop->statement)
    parts.merge(tracks.argument("loop", frame_text(*finding.loop->statement)));
  if (!finding.holders.empty()) parts.merge(tracks.argument("held_by", holder_text(finding.holders.front())));
  if (!finding.remedies.empty()) {
    const Remedy& remedy = finding.remedies.front();
    parts.merge(tracks.argument("try", remedy_text(remedy)))
        .merge(tracks.argument("remedy", name_of(remedy.id)));
  }
  std::string others;
  for (const Owner& owner : finding.alike) {
    others += fmt::format("{}{} of {}", others.empty() ? "" : ", ", device_name(owner.device),
                          process_name(summary, summary.processes[owner.process]));
  }
  if (!others.empty()) parts.merge(tracks.argument("also_on", others));
  return parts;
}

void add_findings(const ProcessTracks& out, const Summary& summary) {
  Lanes lanes(out.tracks, out.group, "Findings", rank_of(kMarks, 0, 0));
  const auto add = [&](const Finding& finding, bool has_verdict) {
    if (finding.process != out.process.index) return;
    const std::string_view name = has_verdict ? name_of(finding.verdict) : "growing";
    Message parts = out.tracks.title(has_verdict ? "finding" : "growth",
                                     fmt::format("{} on {}: {}", name, device_name(finding.device),
                                                 wording_of(*out.process.trace, finding).headline));
    if (has_verdict) parts.merge(out.tracks.argument("verdict", name));
    lanes.add(finding.start_ns, finding.end_ns, parts.merge(finding_arguments(out, summary, finding)));
  };
  for (const Finding& finding : summary.findings) add(finding, true);
  for (const Finding& growth : summary.unclear_growth) add(growth, false);
}

void add_failures(const ProcessTracks& out) {
  Tracks& tracks = out.tracks;
  Lanes lanes(tracks, out.group, "Out of memory", rank_of(kMarks, 0, 1));
  for (const FailureSummary& failure : out.process.failures) {
    Message parts =
        tracks.title("failure", fmt::format("out of memory on {}: asked for {}", device_name(failure.device),
                                            request_text(failure.refused())));
    if (failure.has_size) parts.merge(tracks.argument("requested_bytes", failure.requested_bytes));
    parts.merge(tracks.argument("allocated_bytes", failure.allocated_bytes))
        .merge(tracks.argument("reserved_bytes", failure.reserved_bytes))
        .merge(tracks.argument("survived", failure.survived ? "yes" : "no"))
        .merge(out.origin_arguments(origin_of(out.trace, failure.layer, failure.stack, failure.native_stack),
                                    failure.phase));
    if (!failure.holders.empty()) {
      const AgedHolder& largest = failure.holders.front();
      parts.merge(tracks.argument("held_by", holder_text(largest)))
          .merge(tracks.argument("age", name_of(largest.age)));
    }
    lanes.add(failure.time_ns, failure.time_ns, parts);
  }
}

void add_peaks(const ProcessTracks& out) {
  Lanes lanes(out.tracks, out.group, "Peaks", rank_of(kMarks, 0, 2));
  for (const trace::LayerTotals& totals : out.trace.layers) {
    if (totals.layer != main_layer(out.trace, totals.device) || totals.peak_bytes == 0) continue;
    const std::string name = fmt::format("{} {} peak: {}", device_name(totals.device), name_of(totals.layer),
                                         size_text(totals.peak_bytes));
    lanes.add(totals.peak_ns, totals.peak_ns,
              out.tracks.title("peak", name).merge(out.tracks.argument("bytes", totals.peak_bytes)));
  }
}

// A phase has a track of its own: a span that stands for several calls need not nest with the others.
void add_phases(const ProcessTracks& out) {
  Tracks& tracks = out.tracks;
  std::map<int64_t, Lanes> rows;
  for (const trace::PhaseSpan& span : out.trace.phase_spans) {
    const trace::Phase* phase = out.trace.phase(span.phase);
    if (!phase) continue;
    Message parts = tracks.title(
        "phase", span.calls > 1 ? fmt::format("{} ({} calls)", phase->name, span.calls) : phase->name);
    parts.merge(tracks.argument("category", name_of(phase->category)))
        .merge(tracks.argument("calls", span.calls))
        .merge(tracks.argument("busy_ns", span.busy_ns));
    rows.try_emplace(span.phase, tracks, out.group, phase->name,
                     rank_of(kPhases) + static_cast<int>(span.phase))
        .first->second.add(span.start_ns, span.end_ns, parts);
  }
}

// Perfetto tells processes apart by pid alone, and two hosts or containers can use the same one.
int64_t unique_pid(int64_t pid, std::set<int64_t>& used) {
  constexpr int64_t kBeyondLinux = 1 << 22;
  if (pid <= 0 || pid >= kBeyondLinux || used.contains(pid)) pid = kBeyondLinux + std::ssize(used);
  used.insert(pid);
  return pid;
}

std::string group_name(const Summary& summary, const ProcessSummary& process) {
  return fmt::format("{}{}{}", summary.processes.size() > 1 ? process_name(summary, process) + ": " : "",
                     process.simulated ? "(simulated) " : "", process.trace->process.command);
}

}  // namespace

Message ProcessTracks::origin_arguments(const Origin& origin, int64_t phase) const {
  Message parts;
  if (origin.location) parts.merge(tracks.argument("line", frame_text(*origin.location)));
  if (origin.location && origin.location->source)
    parts.merge(tracks.argument("source", *origin.location->source));
  if (origin.inside) parts.merge(tracks.argument("inside", frame_text(*origin.inside)));
  if (const trace::Phase* known = trace.phase(phase)) parts.merge(tracks.argument("phase", known->name));
  return parts;
}

void write_perfetto(const Summary& summary, Notes& notes, ResultFile& out) {
  int64_t first_ns = INT64_MAX;
  std::set<std::string> hosts;
  for (const ProcessSummary& process : summary.processes) {
    first_ns = std::min(first_ns, process.trace->process.started_ns);
    hosts.insert(process.trace->process.host);
  }
  if (hosts.size() > 1)
    notes.add("the processes ran on several hosts, and line up only as well as their clocks");

  Tracks tracks(out);
  std::set<int64_t> pids;
  int64_t end_ns = 0;
  for (const ProcessSummary& process : summary.processes) {
    const trace::Trace& trace = *process.trace;
    trace::Lists lists(trace);
    tracks.set_origin(trace.process.started_ns - first_ns);
    end_ns = std::max(end_ns, trace.process.started_ns - first_ns + trace.process.duration_ns);
    const Track group = tracks.add_process(unique_pid(trace.process.pid, pids), group_name(summary, process));
    const ProcessTracks own{tracks, group, process, trace, lists};
    add_findings(own, summary);
    add_failures(own);
    add_peaks(own);
    add_phases(own);
    add_memory(own);
    add_work(own);
    if (const auto missing = missing_work_note(trace)) notes.add(process, *missing);
    if (!lists.is_full() && !trace.sites.empty()) {
      notes.add(
          "the trace is folded: a counter shows the most in each stored window; record with --full for every "
          "allocation and its line");
    }
  }

  // For whoever is sent the file.
  tracks.set_origin(0);
  Lanes lanes(tracks, 0, "Notes from gpumemtrace", 0);
  for (const std::string& note : notes.all()) lanes.add(0, end_ns, tracks.title("note", note));
}

}  // namespace gpumemtrace::analyzer::exports
