#include "analyzer/results/fit.h"

#include <fmt/ranges.h>

#include "analyzer/model/facts.h"
#include "analyzer/model/quantities.h"
#include "analyzer/model/room.h"
#include "analyzer/model/shares.h"
#include "analyzer/results/vllm.h"

namespace gpumemtrace::analyzer {
namespace {

// A real context took up to 290 MiB more than the simulated one, and drivers differ by about 200 MiB in what
// they keep of a card.
constexpr int64_t kCloseCall = 512 << 20;

// Of the processes that died of it, the one that was the first to; or else one that went on.
void find_failure(const Summary& summary, Fit& fit) {
  const auto order = [](const ProcessSummary& process, const FailureSummary& failure) {
    return std::pair(failure.survived, static_cast<double>(process.trace->process.started_ns) +
                                           static_cast<double>(failure.time_ns));
  };
  for (const ProcessSummary& process : summary.processes) {
    for (const FailureSummary& failure : process.failures) {
      if (failure.device == trace::kHost) continue;
      if (fit.failure && order(*fit.process, *fit.failure) <= order(process, failure)) continue;
      fit.process = &process;
      fit.failure = &failure;
    }
  }
}

// Empty if the process is known to have done all its work.
std::string doubt_about(const ProcessSummary& summary) {
  const trace::Process& process = summary.trace->process;
  if (summary.trace->running) return "is still running";
  if (summary.ending == Ending::kStopped || process.dropped_events) return "was not recorded in full";
  if (summary.ending == Ending::kKilled && summary.vllm && summary.vllm->has_stopped) return "";
  if (summary.ending == Ending::kKilled)
    return summary.was_told_to_stop ? "was told to stop" : "was killed, or its recording stopped early";
  if (process.exit_status.value_or(0) != 0)
    return fmt::format("exited with status {}", process.exit_status.value_or(0));
  return "";
}

// PyTorch's allocator empties its cache and asks again, so its refusals change nothing.
bool has_done_without(const ProcessSummary& process) {
  return process.trace->process.failures > 0 ||
         std::ranges::any_of(process.refusals, [](const trace::Refusal& one) { return !one.in_cache; });
}

bool has_generated(const Summary& summary) {
  return std::ranges::any_of(summary.processes, [](const ProcessSummary& process) {
    return std::ranges::any_of(process.trace->phases, [](const trace::Phase& phase) {
      return phase.name == "GenerationMixin.generate" && phase.calls > 0;
    });
  });
}

bool has_idle_optimizer(const Summary& summary) {
  return std::ranges::any_of(summary.processes, [](const ProcessSummary& process) {
    return process.trace->process.progress.steps == 0 &&
           Facts(*process.trace, trace::kNoFailure).text("optimizer");
  });
}

// Why a job in which no process died for want of GPU memory may yet not fit.
void doubt_success(const Summary& summary, Fit& fit) {
  const SimulatedRun& run = fit.run;
  if (!run.bad_ending.empty()) {
    fit.reasons.push_back(
        fmt::format("the job {}, and was not seen to die for want of GPU memory", run.bad_ending));
    if (!run.unanswered.empty())
      fit.reasons.push_back(fmt::format("that may be for want of {}, which the simulator does not answer",
                                        fmt::join(run.unanswered, ", ")));
  } else if (const auto doubtful = std::ranges::find_if(
                 summary.processes, [](const ProcessSummary& one) { return !doubt_about(one).empty(); });
             doubtful != summary.processes.end()) {
    fit.reasons.push_back(fmt::format("pid {} {}", doubtful->trace->process.pid, doubt_about(*doubtful)));
  }
  if (run.traces == 0 || !fit.fullest_gpu) {
    fit.reasons.emplace_back(fit.fullest_gpu ? "no trace was written" : "the job used no GPU");
  } else if (run.traces != std::ssize(summary.processes)) {
    fit.reasons.push_back(fmt::format("the run wrote {}, and this is a summary of {}",
                                      count_text(run.traces, "trace"), summary.processes.size()));
  } else if (!summary.ranks.missing.empty()) {
    fit.reasons.emplace_back("some ranks have no trace");
  }
  if (std::ranges::any_of(summary.processes, has_done_without))
    fit.reasons.emplace_back(
        "the job ran out of memory and went on, so it may have done less than it should");
  if (run.shortcuts.contains("counts")) {
    fit.reasons.emplace_back(
        "some sizes depend on values, as with nonzero, unique or a boolean mask, and those were taken as "
        "zero");
  }
  if (run.shortcuts.contains("no-values") && has_generated(summary))
    fit.reasons.emplace_back("generate stopped at an arbitrary length, since no values are computed");
  if (fit.reasons.empty() && (run.shortcuts.contains("idle-optimizer") || has_idle_optimizer(summary)))
    fit.reasons.emplace_back("the job has an optimizer that never stepped, so its state was never made");
}

// What PyTorch had reserved at the highest reading, and would have given back had memory been short.
int64_t releasable_bytes(const DeviceSummary& device) {
  if (!device.peak || !device.peak->stranded_bytes || !device.sum_at_peak) return 0;
  return std::max<int64_t>(
      0, device.sum_at_peak->reserved_bytes() - device.peak->bytes - *device.peak->stranded_bytes);
}

// Processes number their GPUs as they like, but the simulator's UUIDs are in its own order.
std::vector<int64_t> needed_bytes(const SimulatedRun& run, const Summary& summary) {
  std::map<std::optional<std::string>, int64_t> releasable;
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& [number, device] : process.devices) {
      // Several processes may have held theirs at different times.
      if (number != trace::kHost)
        releasable[device.device.uuid] = std::max(releasable[device.device.uuid], releasable_bytes(device));
    }
  }
  std::vector<int64_t> needed = run.peak_bytes;
  if (std::ranges::count_if(needed, [](int64_t bytes) { return bytes > 0; }) != std::ssize(releasable))
    return needed;
  auto next = releasable.begin();
  for (int64_t& bytes : needed) bytes -= bytes ? std::min(bytes, next++->second) : 0;
  return needed;
}

void read_engines(const Summary& summary, Fit& fit) {
  fit.sizes_its_cache = std::ranges::any_of(summary.processes, only_serves);
  for (const Finding& finding : summary.findings) {
    if (std::holds_alternative<causes::VllmRefusal>(finding.cause)) fit.engine_refusal = &finding;
  }
  const auto workers = ready_vllm_workers(summary);
  if (const int64_t tokens = workers.empty() ? 0 : workers.front()->vllm.value_or(Vllm{}).plan.tokens)
    fit.kv_cache_tokens = tokens;
}

void note_on_engine(const Summary& summary, Fit& fit) {
  // In real logs, what lies outside PyTorch and the graphs took up to so much more than here.
  constexpr int64_t kCloseCache = int64_t{2} << 30;
  const auto workers = ready_vllm_workers(summary);
  if (workers.empty()) return;
  const Vllm vllm = workers.front()->vllm.value_or(Vllm{});
  if (!vllm.has_fixed_cache && vllm.kv_cache_bytes - vllm.plan.request_bytes < kCloseCache)
    fit.notes.emplace_back(
        "the KV cache only just holds one request of the greatest length, so on a real card it may not");
  if (fit.run.shortcuts.contains("ready"))
    fit.notes.emplace_back("the server was ended once it was ready, and served no request");
}

// What is spare on the card is not all the job's to take, if it has set a memory fraction.
void note_on_own_limit(const Summary& summary, Fit& fit) {
  for (const ProcessSummary& process : summary.processes) {
    for (const trace::LayerTotals& totals : process.trace->layers) {
      if (totals.layer != trace::Layer::kReserved) continue;
      const int64_t allowed = allowed_bytes_on(*process.trace, totals.device, fit.run.capacity_bytes);
      if (allowed == fit.run.capacity_bytes || allowed - totals.peak_bytes >= fit.spare_bytes) continue;
      fit.notes.push_back(
          fmt::format("the job allows PyTorch only {} of the card, and {} of that was reserved",
                      size_text(allowed), size_text(totals.peak_bytes)));
      return;
    }
  }
}

void note_on_success(const Summary& summary, Fit& fit) {
  note_on_engine(summary, fit);
  note_on_own_limit(summary, fit);
  if (fit.spare_bytes < kCloseCall)
    fit.notes.emplace_back("that is within the simulator's error, so a real card may run out");
  if (std::ranges::count(summary.findings, Verdict::kLeak, &Finding::verdict) ||
      std::ranges::any_of(summary.unclear_growth, &Finding::keeps_growing)) {
    fit.notes.emplace_back("its memory grows, so a longer run may not fit");
  } else if (std::ranges::any_of(summary.unclear_growth, [](const Finding& growth) {
               return growth.shape() != GrowthShape::kPlateau;
             })) {
    fit.notes.emplace_back("its memory grows within each round, so more data may not fit");
  }
  if (std::ranges::any_of(summary.processes,
                          [](const ProcessSummary& one) { return one.trace->process.progress.steps == 1; }))
    fit.notes.emplace_back("it took one optimizer step, and training mostly peaks in the second");
  if (fit.run.shortcuts.contains("cudnn"))
    fit.notes.emplace_back("cuDNN's workspaces are not counted, and on a real card they take more");
  if (fit.run.shortcuts.contains("cut"))
    fit.notes.emplace_back(
        "--steps ended the job, so what follows, such as evaluation or saving, was not run");
  if (fit.run.shortcuts.contains("stopped"))
    fit.notes.emplace_back("--steps stopped the trainer early, so a later batch may be larger");
  const int64_t idle = fit.run.peak_bytes[fit.fullest_gpu.value_or(0)] -
                       (fit.run.capacity_bytes - fit.spare_bytes.value_or(0));
  if (idle > fit.run.capacity_bytes / 20)
    fit.notes.push_back(
        fmt::format("nvidia-smi would show {}, since PyTorch keeps {} of idle cache while there is room",
                    size_text(fit.run.peak_bytes[fit.fullest_gpu.value_or(0)]), size_text(idle)));
}

void note_on_failure(const FailureSummary& failure, Fit& fit) {
  if (!failure.is_bound_by_card()) {
    fit.notes.push_back(fmt::format("the limit was the job's own: it allowed PyTorch {} of the card's {}",
                                    size_text(failure.limit_bytes.value_or(0)),
                                    size_text(fit.run.capacity_bytes)));
  } else if (failure.is_estimated && failure.shortfall_bytes() < kCloseCall) {
    fit.notes.emplace_back("that is within the simulator's error, so a real card may just do");
  }
}

void note_on_either(const Summary& summary, Fit& fit) {
  if (fit.run.shortcuts.contains("no-values")) {
    fit.notes.emplace_back(
        "tensors had no values, as before PyTorch 2.9, so branches on them were arbitrary");
  } else if (has_generated(summary)) {
    fit.notes.emplace_back("generate was given no end of text, so that it ran to its greatest length");
  }
  if (fit.run.played_rank)
    fit.notes.push_back(
        fmt::format("only rank {} was run, and the others were taken to be like it", *fit.run.played_rank));
  if (fit.host_bytes) {
    fit.notes.push_back(fmt::format("the host would need about {} of memory{}", size_text(*fit.host_bytes),
                                    fit.run.played_rank ? " for each such rank" : ""));
  }
}

void read_guesses(const Summary& summary, Fit& fit) {
  const std::string folder =
      summary.processes.empty()
          ? ""
          : Facts(*summary.processes[0].trace, trace::kNoFailure).text("folder").value_or("");
  for (const std::string& stack : fit.run.guesses) fit.guesses.push_back(guess_in(stack, folder));
}

std::optional<int64_t> host_need(const SimulatedRun& run, const Summary& summary) {
  if (!run.spared_host_bytes) return std::nullopt;
  int64_t bytes = run.spared_host_bytes;
  for (const ProcessSummary& process : summary.processes) {
    if (const auto* resident = totals_of(*process.trace, trace::kHost, trace::Layer::kResident))
      bytes += resident->peak_bytes;
  }
  return bytes;
}

}  // namespace

Fit evaluate_fit(const SimulatedRun& run, const Summary& summary) {
  Fit fit{run};
  const auto fullest = std::ranges::max_element(run.peak_bytes);
  if (fullest != run.peak_bytes.end() && *fullest > 0) fit.fullest_gpu = fullest - run.peak_bytes.begin();
  if (!run.no_code.empty() && !run.bad_ending.empty()) {
    fit.answer = FitAnswer::kFails;
    fit.reasons.push_back(run.no_code);
    return fit;
  }
  read_guesses(summary, fit);
  fit.host_bytes = host_need(run, summary);
  find_failure(summary, fit);
  read_engines(summary, fit);
  const bool has_died = fit.failure && !fit.failure->survived, has_failed = has_died || fit.engine_refusal;
  // Its server uses no GPU, and so is not counted.
  if (fit.sizes_its_cache) fit.host_bytes.reset();
  if (fit.engine_refusal && !has_died) std::tie(fit.process, fit.failure) = std::pair(nullptr, nullptr);
  if (!run.unimplemented.empty())
    fit.reasons.push_back(
        fmt::format("the simulator does not implement {}", fmt::join(run.unimplemented, ", ")));
  if (!run.no_code.empty())
    fit.reasons.push_back("the job went on after a launch had failed: " + run.no_code);
  if (!has_failed) doubt_success(summary, fit);
  if (!fit.reasons.empty()) return fit;
  if (has_failed) {
    fit.answer = FitAnswer::kFails;
    if (has_died && !fit.sizes_its_cache) note_on_failure(*fit.failure, fit);
  } else {
    fit.answer = FitAnswer::kFits;
    const std::vector<int64_t> needed = needed_bytes(run, summary);
    fit.fullest_gpu = std::ranges::max_element(needed) - needed.begin();
    fit.spare_bytes = run.capacity_bytes - needed[*fit.fullest_gpu];
    note_on_success(summary, fit);
  }
  note_on_either(summary, fit);
  return fit;
}

std::optional<Fit> fit_of(const Summary& summary) {
  std::optional<SimulatedRun> run;
  for (const ProcessSummary& process : summary.processes) {
    if (!run) run = simulated_run_of(*process.trace);
  }
  if (!run) return std::nullopt;
  const auto is_of_run = [&](const ProcessSummary& process) {
    return simulated_run_of(*process.trace) == run;
  };
  if (std::ranges::all_of(summary.processes, is_of_run)) return evaluate_fit(*run, summary);
  return Fit{.run = *run,
             .reasons = {"these traces are not all of one run; give each run a folder of its own"}};
}

}  // namespace gpumemtrace::analyzer
