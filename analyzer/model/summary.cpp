#include "analyzer/model/summary.h"

#include <fmt/format.h>

#include <algorithm>

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using trace::Site;
using trace::Trace;

LayerSummary summarise_layer(const Trace& trace, const trace::LayerTotals& totals) {
  std::vector<Share> at_peak, at_end;
  for (const Site& site : trace.sites) {
    if (site.device != totals.device || site.layer != totals.layer) continue;
    at_peak.push_back({&site, site.bytes_at_peak, site.blocks_at_peak});
    at_end.push_back({&site, site.live_bytes, site.live_blocks()});
  }
  return {totals, lines_of(trace, at_peak), lines_of(trace, at_end)};
}

FailureSummary summarise_failure(const Trace& trace, const trace::Failure& failure) {
  std::vector<Share> held;
  for (const trace::Holding& holding : trace.holdings) {
    const Site& site = trace.site(holding.site);
    if (holding.failure == failure.id && site.layer == Layer::kTensor) {
      held.push_back({&site, holding.bytes, holding.blocks});
    }
  }
  const Origin origin = origin_of(trace, Layer::kTensor, failure.stack, failure.native_stack);
  Line request{origin.location, {}, failure.requested_bytes, 1};
  if (origin.inside) request.inside.push_back({origin.inside, failure.requested_bytes});
  return {failure, request, lines_of(trace, held)};
}

std::vector<std::string> notes_on(const ProcessSummary& summary) {
  const Trace& trace = *summary.trace;
  const trace::Process& process = trace.process;
  std::vector<std::string> notes;
  if (process.dropped_events) {
    notes.push_back(fmt::format("{} events were dropped, so figures may be wrong and a leak may be false",
                                process.dropped_events));
  }
  if (process.unlisted_events) {
    notes.push_back(
        fmt::format("the disk fell behind, so the events table lacks {} events; the figures count them",
                    process.unlisted_events));
  }
  if (summary.ended() == "killed") {
    notes.emplace_back("the trace has no end: the process was killed, or recording stopped early");
  }
  if (process.failures > std::ssize(trace.failures)) {
    notes.push_back(fmt::format("of {} out-of-memory errors, the first {} and the last are stored",
                                process.failures, std::ssize(trace.failures) - 1));
  }
  for (const trace::LayerTotals& totals : trace.layers) {
    // PyTorch's allocator meets refusals whenever the card is full, and reports those that matter.
    if (totals.refusals && !process.failures) {
      notes.push_back(
          fmt::format("CUDA refused {} request(s) for {} memory; the job may have recovered", totals.refusals,
                      totals.layer == Layer::kPinned ? "pinned" : fmt::format("GPU {}'s", totals.device)));
    }
  }
  if (std::ranges::any_of(trace.sites,
                          [&](const Site& site) {
                            return site.in_cache && site.layer == Layer::kDriver &&
                                   !is_explained_by_tensors(trace, site);
                          }) &&
      !process.failures) {
    notes.emplace_back(
        "PyTorch's allocator reported no tensors, as with backend:cudaMallocAsync; they are in the driver "
        "layer");
  }
  for (const trace::Notice& notice : trace.notices) notes.push_back(notice.text);
  return notes;
}

bool is_another_run(const trace::Process& earlier, const trace::Process& later) {
  return earlier.rank == later.rank && later.started_ns > earlier.started_ns + earlier.duration_ns;
}

ProcessSummary summarise_process(const Trace& trace, size_t index) {
  ProcessSummary summary{&trace, index};
  for (const trace::Device& device : trace.devices) {
    // A device with a context and no allocation is known to have none.
    summary.devices[device.device] = {device, {{Layer::kDriver, {{device.device, Layer::kDriver}}}}};
    summary.simulated |= device.name.value_or("").starts_with("Simulated");
  }
  for (const trace::LayerTotals& totals : trace.layers) {
    DeviceSummary& device =
        summary.devices.try_emplace(totals.device, DeviceSummary{{totals.device}}).first->second;
    device.layers[totals.layer] = summarise_layer(trace, totals);
  }
  for (const trace::Failure& failure : trace.failures)
    summary.failures.push_back(summarise_failure(trace, failure));
  summary.notes = notes_on(summary);
  return summary;
}

}  // namespace

bool Summary::is_simulated() const { return std::ranges::any_of(processes, &ProcessSummary::simulated); }

int64_t Summary::dropped_events() const {
  int64_t dropped = 0;
  for (const ProcessSummary& process : processes) dropped += process.trace->process.dropped_events;
  return dropped;
}

Summary summarise(const Job& job) {
  Summary summary;
  for (size_t index = 0; index < job.size(); ++index) {
    summary.processes.push_back(summarise_process(job[index], index));
    if (index && is_another_run(job[index - 1].process, job[index].process)) {
      summary.processes.back().notes.push_back(fmt::format(
          "it began after pid {} had ended; if that was an earlier run, give each run a folder of its own",
          job[index - 1].process.pid));
    }
    for (Leak& leak : find_leaks(job[index])) {
      (leak.is_certain ? summary.findings : summary.unclear_growth).push_back({index, std::move(leak)});
    }
  }
  std::ranges::stable_sort(summary.findings, std::greater(),
                           [](const Finding& finding) { return finding.leak.importance(); });
  return summary;
}

}  // namespace gpumemtrace::analyzer
