#include "analyzer/results/vllm.h"

#include "analyzer/verdicts/frameworks/vllm.h"

namespace gpumemtrace::analyzer {

void join_vllm(Summary& summary) {
  std::map<std::string, Vllm> schedulers;
  for (const ProcessSummary& process : summary.processes) {
    if (process.vllm && !process.vllm->device) schedulers[process.vllm->engine] = *process.vllm;
  }
  for (ProcessSummary& process : summary.processes) {
    if (!process.vllm || !process.vllm->device) continue;
    Vllm& worker = *process.vllm;
    if (const auto found = schedulers.find(worker.engine); found != schedulers.end())
      std::tie(worker.plan, worker.max_model_len) =
          std::pair(found->second.plan, found->second.max_model_len);
    // One that is running may be in the middle of its check.
    if (process.trace->running || process.fatal_failure()) continue;
    if (auto finding = explain_vllm_refusal(worker))
      summary.findings.emplace_back(std::move(*finding)).process = process.index;
  }
}

std::vector<const ProcessSummary*> ready_vllm_workers(const Summary& summary) {
  std::vector<const ProcessSummary*> workers;
  for (const ProcessSummary& process : summary.processes) {
    if (process.vllm && process.vllm->device && process.vllm->plan.is_ready) workers.push_back(&process);
  }
  std::ranges::stable_sort(
      workers, {}, [](const ProcessSummary* worker) { return worker->vllm ? worker->vllm->plan.tokens : 0; });
  return workers;
}

bool only_serves(const ProcessSummary& process) {
  return process.vllm && process.trace->process.progress.backwards == 0;
}

}  // namespace gpumemtrace::analyzer
