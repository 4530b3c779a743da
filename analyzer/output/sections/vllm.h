// How vLLM has divided each GPU.
#pragma once
#include "analyzer/output/io/terminal.h"
#include "analyzer/output/sections/json_parts.h"

namespace gpumemtrace::analyzer {

// For the first worker of an engine that became ready.
void print_vllm(Terminal& out, const Summary& summary);
Json vllm_json(const ProcessSummary& process);

}  // namespace gpumemtrace::analyzer
