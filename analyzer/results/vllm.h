// Puts vLLM's processes together: the workers measure, and the scheduler decides.
#pragma once
#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// Gives each worker its scheduler's plan, and adds a finding for each that was refused.
void join_vllm(Summary& summary);

// That with the smallest cache comes first.
std::vector<const ProcessSummary*> ready_vllm_workers(const Summary& summary);

// Whether vLLM is all that it runs, so that advice on batches and models does not apply.
bool only_serves(const ProcessSummary& process);

}  // namespace gpumemtrace::analyzer
