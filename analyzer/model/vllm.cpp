#include "analyzer/model/vllm.h"

#include "analyzer/model/code.h"
#include "analyzer/model/facts.h"
#include "analyzer/model/peers.h"

namespace gpumemtrace::analyzer {
namespace {

// In the order of VllmPhase.
constexpr auto kVllmPhases =
    trace::names("vLLM set-up", "vLLM loading", "vLLM profiling", "vLLM KV cache allocation", "vLLM warm-up",
                 "vLLM graph capture", "vLLM serving", "vLLM sleep", "vLLM wake-up");

// Of what that phase makes, an inventory counts only the cache as part of the model.
int64_t cache_in_tensors(const trace::Trace& trace) {
  int64_t bytes = 0;
  for (const trace::Site& site : trace.sites) {
    if (site.model_bytes && vllm_phase(trace, site.phase) == VllmPhase::kKvCache) bytes += site.model_bytes;
  }
  return bytes;
}

}  // namespace

std::optional<Vllm> vllm_of(const trace::Trace& trace) {
  const Facts facts(trace, trace::kNoFailure);
  const auto instance = facts.text("vllm_instance");
  if (!instance) return std::nullopt;
  const auto bytes = [&](trace::FactName name) { return facts.number(name).value_or(0); };
  // So that no product of two overflows.
  const auto count = [&](trace::FactName name) { return std::min<int64_t>(bytes(name), INT32_MAX); };
  const int64_t estimate = bytes("vllm_graph_estimate_bytes");
  return Vllm{
      .engine = *instance + '/' + std::to_string(count("vllm_replica")),
      .device = bytes("vllm_total_bytes") ? std::optional(home_of(trace).value_or(0)) : std::nullopt,
      .plan = {.is_ready = count("vllm_ready") != 0,
               .tokens = count("vllm_kv_cache_tokens"),
               .request_bytes = bytes("vllm_request_bytes"),
               .refused_bytes = facts.number("vllm_offered_bytes"),
               .longest_request = count("vllm_longest")},
      .max_model_len = count("vllm_max_model_len"),
      .max_num_batched_tokens = count("vllm_max_num_batched_tokens"),
      .max_num_seqs = count("vllm_max_num_seqs"),
      .tensor_parallel_size = std::max<int64_t>(1, count("vllm_tensor_parallel_size")),
      .attention_heads = count("vllm_attention_heads"),
      // Latent attention keeps one vector for all heads.
      .kv_heads = count("vllm_kv_lora_rank") ? 1
                  : count("vllm_kv_heads")   ? count("vllm_kv_heads")
                                             : count("vllm_attention_heads"),
      .layers = count("vllm_layers") / std::max<int64_t>(1, count("vllm_pipeline_parallel_size")),
      .layers_built = count("vllm_layers_built"),
      .is_eager = count("vllm_enforce_eager") != 0,
      .is_quantized = facts.text("vllm_quantization").has_value(),
      .is_cache_quantized = facts.text("vllm_kv_cache_dtype").value_or("auto") != "auto",
      .is_extensible = count("vllm_extensible") != 0,
      .has_fixed_cache = bytes("vllm_kv_cache_memory_bytes") || count("vllm_num_gpu_blocks_override"),
      .total_bytes = bytes("vllm_total_bytes"),
      .free_bytes = bytes("vllm_free_bytes"),
      .budget_bytes = bytes("vllm_budget_bytes"),
      .weight_bytes = bytes("vllm_weight_bytes"),
      .kv_cache_bytes = count("vllm_block_bytes")
                            ? std::min(count("vllm_block_bytes") * count("vllm_committed_blocks"),
                                       bytes("vllm_total_bytes"))
                            : cache_in_tensors(trace),
      .graph_bytes = bytes("vllm_graph_bytes"),
      .activation_bytes = std::max({bytes("vllm_profiled_bytes") - estimate, bytes("vllm_warm_up_bytes"),
                                    bytes("vllm_warm_up_reserved_bytes")}),
      .consumed_bytes = bytes("vllm_consumed_bytes"),
      .graph_estimate_bytes = estimate,
      .cache_slots = count("vllm_blocks") * count("vllm_block_size"),
      .was_refused_budget = count("vllm_claiming") != 0,
      .is_warm = count("vllm_warm") != 0,
      .has_stopped = count("vllm_stopped") != 0};
}

std::optional<VllmPhase> vllm_phase(const trace::Trace& trace, int64_t phase) {
  const trace::Phase* row = trace.phase(phase);
  const auto found = row ? std::ranges::find(kVllmPhases, row->name) : kVllmPhases.end();
  if (found == kVllmPhases.end()) return std::nullopt;
  return static_cast<VllmPhase>(found - kVllmPhases.begin());
}

bool begins_vllm_process(const trace::Frame& frame) {
  return (frame.function == "run_engine_core" || frame.function == "worker_main") &&
         installed_path(frame.file).value_or("").starts_with("vllm/");
}

bool is_vllm_cache(const trace::Trace& trace, const trace::Site& site) {
  return site.api == "cuMemCreate" && !site.in_cache &&
         is_under_file(trace, site, "vllm/v1/worker/extensible_kv_cache.py");
}

}  // namespace gpumemtrace::analyzer
