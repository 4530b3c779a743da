#include <fmt/ranges.h>

#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {

static std::string vllm_shares_text(const Vllm& vllm) {
  std::vector<std::string> parts;
  for (const auto& [bytes, name] : {std::pair(vllm.weight_bytes, "weights"),
                                    {vllm.activation_bytes, "activations"},
                                    {std::max(vllm.graph_bytes, vllm.graph_estimate_bytes), "CUDA graphs"}}) {
    if (bytes) parts.push_back(fmt::format("{} for {}", size_text(bytes), name));
  }
  const std::string budget = vllm.has_fixed_cache
                                 ? "the cache's size was given"
                                 : fmt::format("its budget was {} of the card's {}",
                                               size_text(vllm.budget_bytes), size_text(vllm.total_bytes));
  return parts.empty() ? budget : fmt::format("{}, and it had counted {}", budget, fmt::join(parts, ", "));
}

Wording word(const trace::Trace&, const Finding&, const causes::VllmRefusal& refusal) {
  const Vllm& vllm = refusal.vllm;
  const auto offered = vllm.plan.refused_bytes;
  if (!offered) {
    return {.headline = fmt::format("vLLM was told to take more than the {} that is free of the card's {}",
                                    size_text(vllm.free_bytes), size_text(vllm.total_bytes)),
            .figures = {{"free_bytes", vllm.free_bytes}}};
  }
  Wording words{.headline = "vLLM has no memory left for its KV cache",
                .evidence = {vllm_shares_text(vllm)},
                .figures = {{"kv_cache_bytes", *offered}}};
  if (const int64_t need = vllm.plan.request_bytes) {
    words.headline = fmt::format("vLLM has {} for its KV cache, and one request of {} needs {}",
                                 size_text(*offered), tokens_text(vllm.max_model_len), size_text(need));
    words.figures.emplace_back("need_bytes", need);
  }
  if (vllm.plan.longest_request && vllm.is_extensible && !vllm.is_warm && !vllm.has_fixed_cache)
    words.evidence.push_back(fmt::format("its own estimate of {} leaves out what the warm-up may still take",
                                         tokens_text(vllm.plan.longest_request)));
  if (const int64_t taken = vllm.total_bytes - vllm.free_bytes; taken > kLargeOutsider.of(vllm.total_bytes))
    words.evidence.push_back(size_text(taken) + " of the card was taken before it began");
  return words;
}

Wording word(const trace::Trace&, const Finding&, const causes::VllmFailure& failure) {
  const Vllm& vllm = failure.vllm;
  if (failure.phase == VllmPhase::kLoading) {
    return {
        .headline = fmt::format("vLLM's weights need {} {}, and {} was free",
                                vllm.layers_built && vllm.layers_built < vllm.layers ? "about" : "at least",
                                size_text(failure.predicted_weight_bytes), size_text(vllm.free_bytes)),
        .figures = {{"need_bytes", failure.predicted_weight_bytes}}};
  }
  // In the order of VllmPhase.
  constexpr auto kNeeds =
      trace::names("to set itself up", "", "for its largest step", "for its KV cache", "for its warm-up",
                   "to capture CUDA graphs", "for a step of serving", "to go to sleep", "to wake up");
  Wording words{
      .headline = fmt::format("vLLM had too little room {}", kNeeds[static_cast<size_t>(failure.phase)]),
      .evidence = {vllm_shares_text(vllm)},
      .figures = {{"kv_cache_bytes", vllm.kv_cache_bytes}}};
  const bool has_cache = vllm.kv_cache_bytes > vllm.total_bytes / 100;
  if (has_cache && failure.phase != VllmPhase::kKvCache && failure.phase != VllmPhase::kWakeUp) {
    words.headline += fmt::format(", beside {} of KV cache", size_text(vllm.kv_cache_bytes));
    words.ruled_out.emplace_back("requests that fill the KV cache: vLLM takes all of it as it starts");
  }
  return words;
}

}  // namespace gpumemtrace::analyzer
