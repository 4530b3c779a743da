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
  const auto bytes = [&](const std::string& name) { return facts.number("vllm_" + name).value_or(0); };
  // So that no product of two overflows.
  const auto count = [&](const std::string& name) { return std::min<int64_t>(bytes(name), INT32_MAX); };
  const int64_t estimate = bytes("graph_estimate_bytes");
  return Vllm{
      .engine = *instance + '/' + std::to_string(count("replica")),
      .device = bytes("total_bytes") ? std::optional(home_of(trace).value_or(0)) : std::nullopt,
      .plan = {.is_ready = count("ready") != 0,
               .tokens = count("kv_cache_tokens"),
               .request_bytes = bytes("request_bytes"),
               .refused_bytes = facts.number("vllm_offered_bytes"),
               .longest_request = count("longest")},
      .max_model_len = count("max_model_len"),
      .max_num_batched_tokens = count("max_num_batched_tokens"),
      .max_num_seqs = count("max_num_seqs"),
      .tensor_parallel_size = std::max<int64_t>(1, count("tensor_parallel_size")),
      .attention_heads = count("attention_heads"),
      // Latent attention keeps one vector for all heads.
      .kv_heads = count("kv_lora_rank") ? 1
                  : count("kv_heads")   ? count("kv_heads")
                                        : count("attention_heads"),
      .layers = count("layers") / std::max<int64_t>(1, count("pipeline_parallel_size")),
      .layers_built = count("layers_built"),
      .is_eager = count("enforce_eager") != 0,
      .is_quantized = facts.text("vllm_quantization").has_value(),
      .is_cache_quantized = facts.text("vllm_kv_cache_dtype").value_or("auto") != "auto",
      .is_extensible = count("extensible") != 0,
      .has_fixed_cache = bytes("kv_cache_memory_bytes") || count("num_gpu_blocks_override"),
      .total_bytes = bytes("total_bytes"),
      .free_bytes = bytes("free_bytes"),
      .budget_bytes = bytes("budget_bytes"),
      .weight_bytes = bytes("weight_bytes"),
      .kv_cache_bytes = count("block_bytes")
                            ? std::min(count("block_bytes") * count("committed_blocks"), bytes("total_bytes"))
                            : cache_in_tensors(trace),
      .graph_bytes = bytes("graph_bytes"),
      .activation_bytes = std::max(
          {bytes("profiled_bytes") - estimate, bytes("warm_up_bytes"), bytes("warm_up_reserved_bytes")}),
      .consumed_bytes = bytes("consumed_bytes"),
      .graph_estimate_bytes = estimate,
      .cache_slots = count("blocks") * count("block_size"),
      .was_refused_budget = count("claiming") != 0,
      .is_warm = count("warm") != 0,
      .has_stopped = count("stopped") != 0};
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
