#include "analyzer/results/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/model/quantities.h"
#include "analyzer/results/merging.h"
#include "analyzer/results/vllm.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using trace::Site;
using trace::Trace;

LayerSummary summarise_layer(const Trace& trace, const trace::LayerTotals& totals) {
  // Its sites, the context and code, are only part of it. The sum has them all.
  if (totals.layer == Layer::kProcess) return {totals};
  LayerSummary summary{totals, lines_of(trace, shares_at_peak(trace, totals.device, totals.layer)),
                       lines_of(trace, shares_at_end(trace, totals.device, totals.layer))};
  if (totals.layer == Layer::kDriver || totals.layer == Layer::kPinned)
    summary.libraries = totals_by_library(trace, totals.device, totals.layer);
  return summary;
}

RefusalSummary summarise_refusal(const Trace& trace, const trace::Refusal& refusal) {
  const trace::Failure place{.device = refusal.device,
                             .stack = refusal.stack,
                             .native_stack = refusal.native_stack,
                             .layer = refusal.in_cache ? Layer::kTensor : Layer::kDriver};
  return {refusal, library_of(trace, refusal.stack, refusal.native_stack),
          lines_with_request(trace, place, {}, 1).front()};
}

void note_refusals(const ProcessSummary& summary, std::vector<std::string>& notes) {
  std::map<std::pair<std::string, bool>, int64_t> counts;
  for (const RefusalSummary& refusal : summary.refusals)
    counts[{refusal.library, refusal.in_cache}] += refusal.count;
  const trace::Progress& progress = summary.trace->process.progress;
  const int64_t iterations = progress.steps ? progress.steps : progress.passes;
  for (const auto& [caller, count] : counts) {
    std::string note = fmt::format("CUDA refused {} of {}, and the job went on", count_text(count, "request"),
                                   caller.second ? "PyTorch's allocator" : caller.first);
    if (iterations) {
      note +=
          fmt::format(": {:.3g} for each of {}", static_cast<double>(count) / static_cast<double>(iterations),
                      count_text(iterations, progress.steps ? "step" : "forward pass"));
    }
    if (caller.second)
      note += ". Each makes PyTorch wait for the GPU and empty its cache, which slows the job";
    notes.push_back(std::move(note));
  }
}

std::vector<std::string> notes_on(const ProcessSummary& summary) {
  const Trace& trace = *summary.trace;
  const trace::Process& process = trace.process;
  std::vector<std::string> notes;
  if (process.dropped_events) {
    notes.push_back(
        fmt::format("{} events were dropped, so figures may be wrong, a leak false, or a fault missing",
                    process.dropped_events));
  }
  if (process.unlisted_events) {
    notes.push_back(
        fmt::format("the events table lacks {} events, for --max-size or a slow disk; the figures count them",
                    process.unlisted_events));
  }
  if (summary.ending == Ending::kKilled && !summary.was_told_to_stop) {
    notes.emplace_back("the trace has no end: the process was killed, or recording stopped early");
  }
  if (process.failures > std::ssize(trace.failures)) {
    notes.push_back(fmt::format("of {} out-of-memory errors, the first {} and the last are stored",
                                process.failures, std::ssize(trace.failures) - 1));
  }
  note_refusals(summary, notes);
  if (std::ranges::any_of(trace.sites,
                          [&](const Site& site) {
                            return site.in_cache && site.layer == Layer::kDriver &&
                                   !is_explained_by_tensors(trace, site);
                          }) &&
      !process.failures) {
    notes.emplace_back(
        "PyTorch's allocator reported no tensors, as with PYTORCH_NO_CUDA_MEMORY_CACHING; they are in the "
        "driver layer");
  }
  for (const trace::Notice& notice : trace.notices) notes.push_back(notice.text);
  return notes;
}

// Two scripts in turn may be the stages of one job, or two versions of it.
bool may_be_another_run(const Trace& first, const Trace& second) {
  const trace::Process &earlier = first.process, &later = second.process;
  return earlier.rank == later.rank && later.started_ns > earlier.ended_ns() &&
         later.restarts.value_or(0) <= earlier.restarts.value_or(0) &&
         (launch_of(first).empty() || launch_of(first) != launch_of(second));
}

ProcessSummary summarise_process(const Trace& trace) {
  ProcessSummary summary{
      .trace = &trace, .ending = ending_of(trace), .was_told_to_stop = was_told_to_stop(trace)};
  summary.vllm = vllm_of(trace);
  if (summary.vllm && summary.vllm->has_stopped && summary.ending == Ending::kKilled)
    summary.was_told_to_stop = true;
  for (const trace::Device& device : trace.devices) {
    // A device with a context and no allocation is known to have none.
    summary.devices[device.device] = {device, {{Layer::kDriver, {{device.device, Layer::kDriver}}}}};
    summary.devices[device.device].sum_at_peak = sum_at(trace, trace::kHighestReading, device.device);
    summary.devices[device.device].sum_at_end = sum_at(trace, trace::kLatestReading, device.device);
    summary.simulated |= device.is_simulated();
  }
  for (const trace::LayerTotals& totals : trace.layers) {
    // Without NVML's figure, the sites of contexts and code are only part of the sum.
    if (totals.layer == Layer::kResident || (totals.layer == Layer::kProcess && totals.peak_bytes == 0))
      continue;
    DeviceSummary& device =
        summary.devices.try_emplace(totals.device, DeviceSummary{{totals.device}}).first->second;
    device.layers[totals.layer] = summarise_layer(trace, totals);
    if (totals.layer == Layer::kTensor)
      device.kinds_at_peak = breakdown_of(trace, trace::kNoFailure, totals.device, totals.peak_bytes);
  }
  for (const trace::Failure& failure : trace.failures)
    summary.failures.push_back(summarise_failure(trace, failure));
  for (auto& [number, device] : summary.devices) {
    const trace::LayerTotals* tensors = totals_of(trace, number, Layer::kTensor);
    if (!tensors || !tensors->peak_bytes) continue;
    device.peak = summarise_peak(trace, *tensors, summary.fatal_failure(),
                                 device.sum_at_peak ? &*device.sum_at_peak : nullptr);
    correct_kinds(device.kinds_at_peak, device.peak->composition);
    if (only_serves(summary))
      std::tie(device.peak->remedies, device.peak->largest_batch) =
          std::pair(std::vector<Remedy>(), LargestBatch());
  }
  summary.phases = summarise_phases(trace);
  summary.set_up = set_up_of(trace, Facts(trace, trace::kNoFailure));
  for (const trace::Refusal& refusal : trace.refusals)
    summary.refusals.push_back(summarise_refusal(trace, refusal));
  summary.notes = notes_on(summary);
  return summary;
}

void add(std::vector<Finding>& all, size_t process, std::vector<Finding> findings) {
  for (Finding& finding : findings) all.emplace_back(std::move(finding)).process = process;
}

}  // namespace

bool Summary::is_simulated() const { return std::ranges::any_of(processes, &ProcessSummary::simulated); }

int64_t Summary::dropped_events() const {
  int64_t dropped = 0;
  for (const ProcessSummary& process : processes) dropped += process.trace->process.dropped_events;
  return dropped;
}

AnalyzedProcess analyze_process(const Peers& peers, const Trace& trace, Suppressions* suppressions) {
  AnalyzedProcess analyzed{summarise_process(trace), {}};
  analyzed.diagnosis = diagnose(peers, trace, analyzed.summary.fatal_failure(), suppressions);
  return analyzed;
}

Summary join_processes(const Job& job, std::vector<AnalyzedProcess> analyzed) {
  Summary summary;
  const Trace* last_to_end = nullptr;  // of the rank's processes so far
  for (size_t index = 0; index < job.size(); ++index) {
    const trace::Process& current = job[index].process;
    ProcessSummary& process = summary.processes.emplace_back(std::move(analyzed[index].summary));
    process.trace = &job[index];
    process.index = index;
    if (last_to_end && may_be_another_run(*last_to_end, job[index])) {
      process.notes.push_back(fmt::format(
          "it began after pid {} had ended; if that was an earlier run, give each run a folder of its own",
          last_to_end->process.pid));
    }
    if (!last_to_end || last_to_end->process.rank != current.rank ||
        last_to_end->process.ended_ns() < current.ended_ns())
      last_to_end = &job[index];
    add(summary.findings, index, std::move(analyzed[index].diagnosis.findings));
    add(summary.unclear_growth, index, std::move(analyzed[index].diagnosis.unclear_growth));
  }
  join_vllm(summary);
  summary.ranks = compare_ranks(job, summary.processes);
  summary.unfinished = find_unfinished(summary);
  summary.runs = job.runs;
  summary.findings = merge_alike(summary, std::move(summary.findings));
  summary.unclear_growth = merge_alike(summary, std::move(summary.unclear_growth));
  return summary;
}

Summary summarise(const Job& job, Suppressions* suppressions) {
  const Peers peers(job.begin(), job.end());
  std::vector<AnalyzedProcess> analyzed;
  analyzed.reserve(job.size());
  for (const Trace& trace : job) analyzed.push_back(analyze_process(peers, trace, suppressions));
  return join_processes(job, std::move(analyzed));
}

}  // namespace gpumemtrace::analyzer
