#include "analyzer/verdicts/frameworks/vllm.h"

#include <fmt/format.h>

#include "analyzer/verdicts/rules.h"

namespace gpumemtrace::analyzer {
namespace {

// vLLM's own margin beside an extensible cache is the greater of these two.
constexpr int64_t kVllmMargin = 1 << 30;
constexpr Fraction kVllmMarginOfActivations{3, 4};
// Graphs took 0.2 to 1 GiB in the logs of bench/vllm_jobs/logs.tsv for models of 8B, and 1.6 GiB for 72B.
constexpr int64_t kVllmGraphs = 1 << 30;
constexpr Fraction kVllmGraphsOfWeights{1, 32};
// The warm-up reaches shapes that profiling does not, and counts the gaps between its tensors.
constexpr Fraction kVllmWarmUpGrowth{1, 1};
// What NCCL and its like took of each GPU in those logs.
constexpr int64_t kVllmCommunication = int64_t{2200} << 20;
// The cache is rounded to pages in each layer, and other settings move the rest a little.
constexpr int64_t kVllmSlack = 256 << 20;
// A refused tensor is rarely the last: logits are copied, converted and sorted.
constexpr int64_t kVllmTensorsToCome = 4;
// And graphs that were still to be captured took up to so much in those logs.
constexpr int64_t kVllmLeastRoom = int64_t{2300} << 20;
// Of the card. Weights beyond this leave too little for all else.
constexpr Fraction kVllmWeightsOfCard{3, 4};
// Of the weights. Embeddings and norms stay as they are in 8 bits.
constexpr Fraction kVllmQuantizationSaves{1, 3};
// Of the activations, when a step has a quarter of the tokens and of the requests.
constexpr Fraction kVllmSmallerStepSaves{1, 2};
constexpr int64_t kVllmLengthStep = 256, kVllmFewestStepTokens = 512, kVllmMostGpus = 16;

Remedy with_flags(RemedyId id, std::string flags, std::optional<bool> is_enough = std::nullopt) {
  return {.id = id, .is_enough = is_enough, .flags = std::move(flags)};
}

int64_t percent_of_card(const Vllm& vllm, int64_t bytes) {
  return bytes * 100 / std::max<int64_t>(1, vllm.total_bytes);
}

std::string utilization_flag(int64_t percent) {
  return fmt::format("--gpu-memory-utilization {}.{:02}", percent / 100, percent % 100);
}

// The greatest budget that has any effect or, without an extensible cache, that is safe.
int64_t greatest_budget(const Vllm& vllm) {
  return vllm.free_bytes - std::max(kVllmMargin, kVllmMarginOfActivations.of(vllm.activation_bytes));
}

int64_t budget_in_force(const Vllm& vllm) {
  return vllm.is_extensible ? std::min(vllm.budget_bytes, greatest_budget(vllm)) : vllm.budget_bytes;
}

int64_t smaller_step_tokens(const Vllm& vllm) {
  return std::max(kVllmFewestStepTokens, vllm.max_num_batched_tokens / 4);
}

std::optional<std::string> smaller_step_flags(const Vllm& vllm) {
  if (vllm.max_num_batched_tokens <= kVllmFewestStepTokens) return std::nullopt;
  const int64_t tokens = smaller_step_tokens(vllm);
  return fmt::format("--max-num-batched-tokens {} --max-num-seqs {}", tokens,
                     std::clamp<int64_t>(vllm.max_num_seqs / 4, 1, tokens));
}

// The fewest GPUs, beyond those in use, among which the heads divide and with which `suffices`.
std::optional<int64_t> fewest_gpus(const Vllm& vllm, const auto& suffices) {
  for (int64_t gpus = 2 * vllm.tensor_parallel_size; gpus <= kVllmMostGpus; gpus *= 2) {
    if (vllm.attention_heads % gpus == 0 && suffices(gpus)) return gpus;
  }
  return std::nullopt;
}

// ---- No room for the KV cache

// What the cache would get in the end with the present settings, which may be less than nothing.
int64_t room_for_cache(const Vllm& vllm, int64_t offered) {
  if (vllm.has_fixed_cache) return offered;
  const bool is_tentative = vllm.is_extensible && !vllm.is_warm;
  const int64_t graphs = vllm.is_extensible ? vllm.graph_bytes : vllm.graph_estimate_bytes;
  int64_t rest = std::max((is_tentative ? vllm.budget_bytes : budget_in_force(vllm)) - offered,
                          vllm.consumed_bytes + vllm.activation_bytes + graphs);
  if (is_tentative) rest += kVllmWarmUpGrowth.of(vllm.activation_bytes);
  if (is_tentative && !vllm.is_eager)
    rest += std::max(kVllmGraphs, kVllmGraphsOfWeights.of(vllm.weight_bytes));
  return budget_in_force(vllm) - rest - kVllmSlack;
}

// Layers with a window cost less for each token the longer the request, so this line errs on the safe side.
int64_t longest_request_in(const Vllm& vllm, int64_t offered, int64_t room) {
  const Vllm::Plan& plan = vllm.plan;
  if (plan.request_bytes <= offered || room <= 0) return 0;
  const double tokens_per_byte = static_cast<double>(vllm.max_model_len - plan.longest_request) /
                                 static_cast<double>(plan.request_bytes - offered);
  const double tokens = static_cast<double>(plan.longest_request) -
                        static_cast<double>(std::max<int64_t>(0, offered - room)) * tokens_per_byte;
  return static_cast<int64_t>(std::clamp<double>(tokens, 0, INT32_MAX)) / kVllmLengthStep * kVllmLengthStep;
}

std::vector<Remedy> remedies_for_cache(const Vllm& vllm, int64_t offered) {
  using enum RemedyId;
  const int64_t room = room_for_cache(vllm, offered), need = vllm.plan.request_bytes;
  const int64_t longest = longest_request_in(vllm, offered, room);
  std::vector<Remedy> remedies;
  // vLLM does not work out the need where it has nothing at all.
  const auto offer = [&](RemedyId id, const std::string& flags, int64_t new_room, int64_t new_need) {
    if (need && new_room >= new_need) {
      remedies.push_back(with_flags(id, flags, true));
    } else if (!longest && new_room > kVllmSlack && id != kVllmCacheDtype) {
      remedies.push_back(with_flags(id, flags + " --max-model-len auto", true));
    }
  };
  if (longest)
    remedies.push_back(with_flags(kVllmMaxModelLen, fmt::format("--max-model-len {}", longest), true));
  if (vllm.has_fixed_cache) {
    if (need)
      remedies.push_back(
          with_flags(kVllmLargerCache, fmt::format("--kv-cache-memory-bytes {}", need + kVllmSlack)));
    return remedies;
  }
  const int64_t budget = budget_in_force(vllm), most = percent_of_card(vllm, greatest_budget(vllm));
  const int64_t percent = need ? std::min(most, percent_of_card(vllm, budget + need - room) + 1) : most;
  if (const int64_t gain = vllm.total_bytes / 100 * percent - budget; gain > 0)
    offer(kVllmRaiseUtilization, utilization_flag(percent), room + gain, need);
  if (longest && remedies.size() > 1) std::swap(remedies[0], remedies[1]);
  // With its scales, and a last block that is only partly used.
  if (!vllm.is_cache_quantized) offer(kVllmCacheDtype, "--kv-cache-dtype fp8", room, need / 2 + need / 64);
  if (const auto flags = smaller_step_flags(vllm))
    offer(kVllmSmallerStep, *flags, room + kVllmSmallerStepSaves.of(vllm.activation_bytes), need);
  if (!vllm.is_eager) {
    Vllm eager = vllm;
    eager.is_eager = true;
    const int64_t graphs = vllm.is_extensible ? vllm.graph_bytes : vllm.graph_estimate_bytes;
    // Compiled layers take less than eager ones.
    offer(kVllmEager, "--enforce-eager",
          room_for_cache(eager, offered) + graphs - kMost.of(vllm.activation_bytes), need);
  }
  const auto room_on = [&](int64_t gpus) {
    return room + vllm.weight_bytes - vllm.weight_bytes / (gpus / vllm.tensor_parallel_size) -
           (vllm.tensor_parallel_size == 1 ? kVllmCommunication : 0);
  };
  const auto need_on = [&](int64_t gpus) {
    const auto shares = [&](int64_t count) { return std::clamp<int64_t>(vllm.kv_heads, 1, count); };
    return need / std::max<int64_t>(1, shares(gpus) / shares(vllm.tensor_parallel_size));
  };
  if (const auto gpus = fewest_gpus(vllm, [&](int64_t count) { return room_on(count) > need_on(count); }))
    offer(kVllmMoreGpus, fmt::format("--tensor-parallel-size {}", *gpus), room_on(*gpus), need_on(*gpus));
  if (!vllm.is_quantized)
    offer(kVllmQuantize, "--quantization fp8", room + kVllmQuantizationSaves.of(vllm.weight_bytes), need);
  return remedies;
}

// ---- Running out of memory

int64_t cache_at(const FailureSummary& failure, const trace::Trace& trace) {
  int64_t bytes = failure.kinds.bytes(trace::Kind::kKvCache);
  for (const Share& share : failure.driver_shares)
    bytes += is_vllm_cache(trace, *share.site) ? share.bytes : 0;
  return bytes;
}

int64_t room_to_make(int64_t request_bytes) {
  return std::max(kVllmLeastRoom, kVllmTensorsToCome * request_bytes);
}

// Has a cache of `cache` bytes give up `bytes`, if it can spare them.
std::optional<Remedy> smaller_cache(RemedyId id, const Vllm& vllm, int64_t cache, int64_t bytes) {
  const int64_t left = cache - bytes - vllm.total_bytes / 100;
  if (left < kVllmSlack) return std::nullopt;
  std::string flags = vllm.has_fixed_cache
                          ? fmt::format("--kv-cache-memory-bytes {}", (cache - bytes) >> 20 << 20)
                          : utilization_flag(percent_of_card(vllm, budget_in_force(vllm) - bytes));
  const double kept = static_cast<double>(left) / static_cast<double>(cache);
  if (kept * static_cast<double>(vllm.cache_slots) < static_cast<double>(vllm.max_model_len))
    flags += " --max-model-len auto";
  return with_flags(id, flags);
}

// The cache would take the room that a smaller step leaves, so it is held to a size too.
std::optional<Remedy> smaller_step(const Vllm& vllm, int64_t cache, const FailureSummary& failure) {
  std::optional<std::string> flags = smaller_step_flags(vllm);
  if (!flags) return std::nullopt;
  const int64_t request = failure.requested_bytes / (vllm.max_num_batched_tokens / smaller_step_tokens(vllm));
  if (const auto rest = smaller_cache(RemedyId::kVllmSmallerCache, vllm, cache, room_to_make(request)))
    *flags += ' ' + rest->flags;
  return with_flags(RemedyId::kVllmSmallerStep, *flags);
}

// Each layer that is still to come is taken to be like those that were built.
int64_t predicted_weights(const Vllm& vllm, const FailureSummary& failure) {
  const int64_t held = failure.allocated_bytes + failure.requested_bytes;
  if (!vllm.layers_built || vllm.layers_built >= vllm.layers) return std::max(held, vllm.weight_bytes);
  const double layers = static_cast<double>(vllm.layers) / static_cast<double>(vllm.layers_built);
  return static_cast<int64_t>(std::min(static_cast<double>(held) * layers, 0x1p56));
}

void add_remedies_for_weights(const Vllm& vllm, int64_t weights, std::vector<Remedy>& remedies) {
  const int64_t most = kVllmWeightsOfCard.of(vllm.free_bytes);
  const auto suffices = [&](int64_t gpus) { return weights / (gpus / vllm.tensor_parallel_size) <= most; };
  if (const auto gpus = fewest_gpus(vllm, suffices))
    remedies.push_back(with_flags(RemedyId::kVllmMoreGpus, fmt::format("--tensor-parallel-size {}", *gpus)));
  if (!vllm.is_quantized && weights - kVllmQuantizationSaves.of(weights) <= most)
    remedies.push_back(with_flags(RemedyId::kVllmQuantize, "--quantization fp8"));
}

}  // namespace

// Finds which of vLLM's settings leaves too little room, at a failure in one of its phases.
std::optional<Finding> explain_in_vllm(const Case& job, const FailureSummary& failure) {
  using enum VllmPhase;
  const auto phase = vllm_phase(job.trace, failure.phase);
  const auto vllm = phase ? vllm_of(job.trace) : std::nullopt;
  if (!phase || !vllm || failure.device == trace::kHost) return std::nullopt;
  // The room beside the cache is small by design, so a small leak is enough.
  if (auto leak = explain_by_leak(job, failure)) return leak;
  // What the rest of the job left in PyTorch's cache is in the way.
  if (phase == kWakeUp && failure.is_refusal() && failure.idle_bytes() >= failure.lacking_bytes())
    return std::nullopt;

  const int64_t cache = cache_at(failure, job.trace);
  causes::VllmFailure cause{.vllm = *vllm, .phase = *phase};
  Finding finding{.verdict = Verdict::kDoesNotFit,
                  .bytes = std::max<int64_t>(1, failure.lacking_bytes()),
                  .lines = {failure.request}};
  place_at(failure, finding);
  std::vector<Remedy>& remedies = finding.remedies;
  if (phase == kLoading) {
    cause.predicted_weight_bytes = predicted_weights(*vllm, failure);
    finding.bytes = std::max(finding.bytes, cause.predicted_weight_bytes - vllm->free_bytes);
    add_remedies_for_weights(*vllm, cause.predicted_weight_bytes, remedies);
  } else if (phase == kKvCache || phase == kWakeUp) {
    // The cache itself was refused, so it can have what it has got and what is free.
    const int64_t can_have = cache + failure.free_bytes.value_or(0);
    const int64_t wanted = phase == kWakeUp ? vllm->kv_cache_bytes : cache + failure.requested_bytes;
    // The weights wake first.
    const int64_t weights = phase == kWakeUp && cache == 0 ? vllm->weight_bytes : 0;
    const int64_t excess =
        std::max<int64_t>(0, wanted + weights - can_have) + kVllmLeastRoom + vllm->activation_bytes;
    if (const auto remedy = smaller_cache(RemedyId::kVllmSmallerCache, *vllm, wanted, excess))
      remedies.push_back(*remedy);
  } else {
    if (const auto remedy =
            smaller_cache(RemedyId::kVllmSmallerCache, *vllm, cache, room_to_make(failure.requested_bytes)))
      remedies.push_back(*remedy);
    if (phase == kCapture) remedies.push_back(with_flags(RemedyId::kVllmEager, "--enforce-eager"));
    if (const auto remedy = smaller_step(*vllm, cache, failure); remedy && phase != kSleep)
      remedies.push_back(*remedy);
    if (cache < kVllmLeastRoom) add_remedies_for_weights(*vllm, vllm->weight_bytes, remedies);
  }
  if (remedies.empty()) remedies.push_back({RemedyId::kTakeLess});
  cause.vllm.kv_cache_bytes = cache;
  finding.cause = std::move(cause);
  return finding;
}

std::optional<Finding> explain_vllm_refusal(const Vllm& vllm) {
  if (!vllm.device || (!vllm.was_refused_budget && !vllm.plan.refused_bytes)) return std::nullopt;
  Finding finding{.verdict = Verdict::kDoesNotFit,
                  .cause = causes::VllmRefusal{vllm},
                  .device = *vllm.device,
                  .explains_failure = true};
  if (const auto offered = vllm.plan.refused_bytes) {
    finding.bytes = std::max<int64_t>(0, vllm.plan.request_bytes - *offered);
    finding.remedies = remedies_for_cache(vllm, *offered);
  } else if (const int64_t percent = percent_of_card(vllm, greatest_budget(vllm)); percent > 0) {
    finding.remedies.push_back(with_flags(RemedyId::kVllmWhatIsFree, utilization_flag(percent)));
  }
  if (finding.remedies.empty())
    finding.remedies.push_back({vllm.plan.refused_bytes ? RemedyId::kVllmLargerGpu : RemedyId::kFreeGpu});
  return finding;
}

bool is_by_vllms_design(const trace::Trace& trace, const Finding& finding) {
  const auto phase = vllm_phase(trace, finding.phase);
  if (!phase || phase == VllmPhase::kServing) return false;
  // A job that starts engines over and over can leak them.
  const bool is_repeated = std::ranges::any_of(trace.phases, [&](const trace::Phase& row) {
    return vllm_phase(trace, row.id) == VllmPhase::kLoading && row.calls > 1;
  });
  const bool recurs = is_repeated || phase == VllmPhase::kSleep || phase == VllmPhase::kWakeUp;
  return finding.verdict == Verdict::kLeak
             ? !recurs
             : finding.verdict == Verdict::kSpike || finding.verdict == Verdict::kRetained ||
                   finding.verdict == Verdict::kFragmentation;
}

void add_vllm_remedy(const trace::Trace& trace, const FailureSummary& failure, Finding& cause) {
  const auto vllm = vllm_of(trace);
  if (!vllm || std::holds_alternative<causes::VllmFailure>(cause.cause)) return;
  const auto* leak = std::get_if<causes::Leak>(&cause.cause);
  const bool is_endless = leak && !leak->full_bytes;
  const int64_t to_come = !leak        ? failure.shortfall_bytes().value_or(0)
                          : is_endless ? cause.bytes
                                       : std::max<int64_t>(0, leak->full_bytes - cause.bytes);
  if (const auto remedy =
          smaller_cache(is_endless ? RemedyId::kVllmPostpone : RemedyId::kVllmSmallerCache, *vllm,
                        cache_at(failure, trace), to_come + room_to_make(failure.requested_bytes)))
    cause.remedies.push_back(*remedy);
}

}  // namespace gpumemtrace::analyzer
