// How vLLM has divided each GPU.
#pragma once
#include "analyzer/output/json_parts.h"
#include "analyzer/output/terminal.h"

namespace gpumemtrace::analyzer {

// For the first worker of an engine that became ready.
void print_vllm(Terminal& out, const Summary& summary);
Json vllm_json(const ProcessSummary& process);

}  // namespace gpumemtrace::analyzer
