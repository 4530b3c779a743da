#include "analyzer/output/sections/vllm.h"

#include "analyzer/output/wording/job_words.h"
#include "analyzer/output/wording/words.h"
#include "analyzer/results/vllm.h"

namespace gpumemtrace::analyzer {

void print_vllm(Terminal& out, const Summary& summary) {
  const std::vector<const ProcessSummary*> workers = ready_vllm_workers(summary);
  if (workers.empty()) return;
  const ProcessSummary& first = *workers.front();
  const Vllm vllm = first.vllm.value_or(Vllm{});
  std::set<std::string> engines;
  for (const ProcessSummary* worker : workers) engines.insert(worker->vllm.value_or(Vllm{}).engine);
  std::string headline = "vLLM on " + owners_text(summary, {{first.index, vllm.device.value_or(0)}});
  if (workers.size() > 1) headline += fmt::format(", one of {} workers", workers.size());
  if (engines.size() > 1) headline += fmt::format(" in {} engines", engines.size());
  if (vllm.plan.tokens && vllm.max_model_len) {
    headline += fmt::format(": {} of KV cache, which holds {} of {}", tokens_text(vllm.plan.tokens),
                            count_text(vllm.plan.tokens / vllm.max_model_len, "request"),
                            tokens_text(vllm.max_model_len));
  }
  out.line(Terminal::Style::kHeading, "{}", headline);
  const auto print = [&](int64_t bytes, const char* name, const std::string& note) {
    if (bytes) out.line("  {:>10}  {:<{}}{}", size_text(bytes), name, note.empty() ? 0 : 17, note);
  };
  print(vllm.weight_bytes, "weights", "");
  print(vllm.kv_cache_bytes, "KV cache", "taken whole at the start, so a full GPU is no fault");
  print(vllm.graph_bytes, "CUDA graphs", "");
  print(vllm.activation_bytes, "activations",
        "kept free for a step of " + tokens_text(vllm.max_num_batched_tokens));
  out.blank();
}

Json vllm_json(const ProcessSummary& process) {
  if (!process.vllm || !process.vllm->device) return nullptr;
  const Vllm& vllm = *process.vllm;
  const auto if_known = [](int64_t value) { return value ? Json(value) : Json(); };
  return {{"ready", vllm.plan.is_ready},
          {"kv_cache_tokens", if_known(vllm.plan.is_ready ? vllm.plan.tokens : 0)},
          {"max_model_len", if_known(vllm.max_model_len)},
          {"budget_bytes", if_known(vllm.budget_bytes)},
          {"kinds",
           {{"weights", if_known(vllm.weight_bytes)},
            {"kv_cache", if_known(vllm.kv_cache_bytes)},
            {"graphs", vllm.is_warm ? Json(vllm.graph_bytes) : Json()},
            {"activations", if_known(vllm.activation_bytes)}}}};
}

}  // namespace gpumemtrace::analyzer
