#include "analyzer/results/unfinished.h"

#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {
namespace {

// A job that its launcher restarted stands or falls by its last attempt.
std::vector<const ProcessSummary*> not_restarted(const Summary& summary) {
  const auto is_last = [&](const ProcessSummary& process) {
    return !process.trace->process.rank || process.attempt == summary.ranks.attempts;
  };
  std::set<std::string> scripts;
  for (const ProcessSummary& process : summary.processes) {
    if (is_last(process)) scripts.insert(script_of(process.trace->process));
  }
  std::vector<const ProcessSummary*> rest;
  for (const ProcessSummary& process : summary.processes) {
    if (is_last(process) || !scripts.contains(script_of(process.trace->process))) rest.push_back(&process);
  }
  return rest;
}

bool has_failed(const ProcessSummary& process) {
  const bool ended_badly = process.ending == Ending::kKilled ||
                           (process.ending == Ending::kExit && process.trace->process.exit_status != 0);
  return ended_badly && !process.was_told_to_stop && !process.fatal_failure();
}

// A rank that runs out of memory takes the others with it.
bool was_brought_down(const ProcessSummary& process, const ProcessSummary& out_of_memory) {
  const trace::Process& cause = out_of_memory.trace->process;
  return process.trace->process.started_ns <= alive_until_ns(*out_of_memory.trace) &&
         alive_until_ns(*process.trace) - cause.started_ns >= out_of_memory.fatal_failure()->time_ns;
}

}  // namespace

Unfinished find_unfinished(const Summary& summary) {
  Unfinished unfinished;
  for (const ProcessSummary& process : summary.processes) {
    if (process.ending == Ending::kStopped) unfinished.stopped.push_back(process.index);
    if (Facts(*process.trace, trace::kNoFailure).text("snapshot") == "state")
      unfinished.without_history.push_back(process.index);
  }
  // It ended for want of memory, although no allocation failed.
  const auto is_refusal = [](const Finding& one) {
    return std::holds_alternative<causes::VllmRefusal>(one.cause);
  };
  if (std::ranges::any_of(summary.findings, is_refusal)) return unfinished;
  const std::vector<const ProcessSummary*> processes = not_restarted(summary);
  std::vector<const ProcessSummary*> out_of_memory;
  std::ranges::copy_if(processes, std::back_inserter(out_of_memory), &ProcessSummary::fatal_failure);
  for (const ProcessSummary* process : processes) {
    const auto is_cause = [&](const ProcessSummary* other) { return was_brought_down(*process, *other); };
    if (has_failed(*process) && std::ranges::none_of(out_of_memory, is_cause))
      unfinished.failed.push_back(process->index);
    if (out_of_memory.empty() && unfinished.job_failure.empty())
      unfinished.job_failure = Facts(*process->trace, trace::kNoFailure).text("job_failure").value_or("");
  }
  return unfinished;
}

}  // namespace gpumemtrace::analyzer
