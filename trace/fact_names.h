// The name of every fact. docs/reference/trace-format.md describes their values, and tools/python-names makes
// the agent's type from the list. A stored trace may have others, which are ignored.
#pragma once
#include <stdexcept>

#include "trace/named.h"
#include "trace/rows.h"

namespace gpumemtrace::trace {

inline constexpr auto kFactNames = names(
    // From the agent's inventories.
    "optimizer", "optimizers", "precision", "autocast", "sharding", "shard_ranks", "shard_units",
    "visible_devices", "checkpointing_modules", "checkpointing_modules_in_eval", "batch_shape",
    "usual_batch_shape", "later_stage_steps", "vocabulary", "kv_bytes_per_token", "kv_full_bytes",
    "sequences_per_prompt", "sequence_first", "builds_graph", "copied_model", "copied_model_bytes",
    "expected_gradient_bytes", "expected_optimizer_bytes", "expected_step_bytes", "unsynced_gradient_bytes",
    "unmoved_bytes", "allowed_bytes", "free_bytes",
    // The job's settings.
    "group_rank", "group_size", "memory_fraction", "throw_on_cudamalloc_oom",
    // How the process began and ended.
    "run", "launcher", "folder", "launch_delay_ns", "told_to_stop", "job_failure", "recording_stopped",
    "snapshot",
    // From a simulated run.
    "simulated_gpus", "simulated_capacity_bytes", "simulated_traces", "simulated_bad_ending",
    "simulated_peak_bytes", "simulated_unimplemented", "simulated_unanswered", "simulated_shortcuts",
    "simulated_guesses", "simulated_no_code", "simulated_spared_host_bytes", "simulated_rank",
    // From vLLM.
    "vllm_instance", "vllm_replica", "vllm_tensor_parallel_size", "vllm_pipeline_parallel_size",
    "vllm_max_model_len", "vllm_max_num_batched_tokens", "vllm_max_num_seqs", "vllm_enforce_eager",
    "vllm_quantization", "vllm_layers", "vllm_attention_heads", "vllm_kv_heads", "vllm_kv_lora_rank",
    "vllm_kv_cache_dtype", "vllm_kv_cache_memory_bytes", "vllm_num_gpu_blocks_override", "vllm_extensible",
    "vllm_blocks", "vllm_block_size", "vllm_kv_cache_tokens", "vllm_total_bytes", "vllm_free_bytes",
    "vllm_budget_bytes", "vllm_weight_bytes", "vllm_profiled_bytes", "vllm_graph_estimate_bytes",
    "vllm_warm_up_bytes", "vllm_warm_up_reserved_bytes", "vllm_consumed_bytes", "vllm_committed_blocks",
    "vllm_block_bytes", "vllm_ready", "vllm_warm", "vllm_stopped", "vllm_graph_bytes", "vllm_layers_built",
    "vllm_claiming", "vllm_offered_bytes", "vllm_request_bytes", "vllm_longest");

// Made from a literal, which does not compile unless it is listed above.
struct FactName : std::string_view {
  consteval FactName(const char* name) : std::string_view(name) {
    if (std::ranges::find(kFactNames, std::string_view(name)) == kFactNames.end())
      throw std::invalid_argument("no fact has this name");
  }
};

// One that belongs to no failure.
inline Fact lasting_fact(FactName name, std::string value) {
  return {kNoFailure, std::string(name), std::move(value)};
}

}  // namespace gpumemtrace::trace
