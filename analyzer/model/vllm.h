// What a trace says of vLLM. python/agent/frameworks/vllm.py writes it, and docs/reference/vllm.md has it in
// words.
#pragma once
#include "trace/reader.h"

namespace gpumemtrace::analyzer {

enum class VllmPhase : uint8_t {
  kSetUp,
  kLoading,
  kProfiling,
  kKvCache,
  kWarmUp,
  kCapture,
  kServing,
  kSleep,
  kWakeUp
};

// One worker, or the scheduler of several. A figure that is not known is 0.
struct Vllm {
  // The scheduler's part. Where it has a process of its own, `join_vllm` copies this to the workers.
  struct Plan {
    bool is_ready = false;
    int64_t tokens = 0, request_bytes = 0;   // of the KV cache, and of one request of the greatest length
    std::optional<int64_t> refused_bytes{};  // what the cache could have had, if that was too little
    int64_t longest_request = 0;             // that would have fitted in those, in tokens
  };

  std::string engine{};  // the same in all its processes
  std::optional<int> device{};
  Plan plan{};

  int64_t max_model_len = 0, max_num_batched_tokens = 0, max_num_seqs = 0;
  int64_t tensor_parallel_size = 1, attention_heads = 0, kv_heads = 0;
  int64_t layers = 0, layers_built = 0;  // of this worker
  bool is_eager = false, is_quantized = false, is_cache_quantized = false;
  bool is_extensible = false;  // its cache is sized after the warm-up, and taken from the driver
  bool has_fixed_cache = false;

  int64_t total_bytes = 0, free_bytes = 0, budget_bytes = 0;  // of the card, as the worker began
  int64_t weight_bytes = 0, kv_cache_bytes = 0, graph_bytes = 0, activation_bytes = 0;
  int64_t consumed_bytes = 0, graph_estimate_bytes = 0;  // by the end of profiling, with the weights
  int64_t cache_slots = 0;                               // tokens, if every layer keeps them all
  bool was_refused_budget = false, is_warm = false, has_stopped = false;
};

std::optional<Vllm> vllm_of(const trace::Trace& trace);
std::optional<VllmPhase> vllm_phase(const trace::Trace& trace, int64_t phase);

// The frames above this one started the process, and have no part in what it allocates.
bool begins_vllm_process(const trace::Frame& frame);

// Whether vLLM took it from the driver for its KV cache.
bool is_vllm_cache(const trace::Trace& trace, const trace::Site& site);

}  // namespace gpumemtrace::analyzer
