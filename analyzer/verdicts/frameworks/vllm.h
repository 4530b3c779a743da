// vLLM's failures, with its own flags as remedies. docs/reference/vllm.md has the rules in words.
#pragma once
#include "analyzer/verdicts/finding.h"

namespace gpumemtrace::analyzer {

// If vLLM would not start for want of memory. No allocation fails then.
std::optional<Finding> explain_vllm_refusal(const Vllm& vllm);

// Whether it is of what vLLM builds as it starts, sleeps or wakes.
bool is_by_vllms_design(const trace::Trace& trace, const Finding& finding);

// For a failure with another cause, such as a leak, in a process whose KV cache could give way.
void add_vllm_remedy(const trace::Trace& trace, const FailureSummary& failure, Finding& cause);

}  // namespace gpumemtrace::analyzer
