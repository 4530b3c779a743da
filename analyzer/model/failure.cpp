#include "analyzer/model/failure.h"

#include "analyzer/model/ending.h"
#include "analyzer/model/history.h"
#include "analyzer/model/libraries.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/model/vllm.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Kind;
using trace::Site;
using trace::Stage;
using trace::Trace;

// PyTorch passes on any request, and sums of them must not overflow.
constexpr int64_t kLargestRequest = int64_t{1} << 56;

// A refusal that the job went on from is not stored. One while the job cleans up after PyTorch's error does
// not show that it went on.
bool went_on(const Trace& trace, const trace::Failure& failure) {
  const auto is_later_error = [&](const trace::Failure& other) {
    return other.id > failure.id && other.layer == trace::Layer::kTensor;
  };
  if (std::ranges::any_of(trace.failures, is_later_error)) return true;
  // A worker of vLLM's hands its error to the engine, works on until that dies of it, and exits with 0.
  const auto in_vllm = vllm_phase(trace, failure.phase);
  if (in_vllm == VllmPhase::kServing) return false;
  if (trace.process.exit_status == 0 && !in_vllm) return true;
  // A worker's error takes a while to reach the main thread, and the others work on meanwhile.
  const trace::Progress &end = trace.process.progress, &then = failure.progress;
  const bool ended_job = trace.process.exit_status > 0 &&
                         is_under_function(trace, {.stack = failure.stack}, "_bootstrap") &&
                         end.allocations - then.allocations < kRestOfJob.of(then.allocations);
  return failure.layer == trace::Layer::kTensor && !ended_job && end.has_gone_on_since(then);
}

std::optional<FixedCosts> fixed_costs_of(const Trace& trace, const FailureSummary& failure) {
  const auto gradients = failure.facts.number("expected_gradient_bytes");
  if (!gradients || trace.category(failure.phase) != trace::Category::kTrain) return std::nullopt;
  const Breakdown& kinds = failure.kinds;
  return FixedCosts{
      .weights = kinds.parameter_bytes(true) + kinds.parameter_bytes(false) + kinds.bytes(Kind::kBuffers),
      .gradients = *gradients,
      .optimizer = failure.facts.number("expected_optimizer_bytes").value_or(kinds.bytes(Kind::kOptimizer)),
      .step = failure.facts.number("expected_step_bytes").value_or(0),
      .rest = kinds.bytes(Kind::kWorkspace) + kinds.bytes(Kind::kOther)};
}

// The highest that forward and backward took the device before the optimizer had any state.
int64_t peak_before_first_step(const Trace& trace, const trace::Failure& failure) {
  int64_t first_step_ns = failure.time_ns, peak = 0;
  for (const Site& site : trace.sites) {
    const History history = history_of(trace, site);
    if (site.stage == Stage::kOptimizer && !history.empty())
      first_step_ns = std::min(first_step_ns, history[0].end_ns);
  }
  for (const Site& site : trace.sites) {
    if (site.device != failure.device || site.layer != trace::Layer::kTensor ||
        site.stage == Stage::kOptimizer || trace.category(site.phase) != trace::Category::kTrain) {
      continue;
    }
    for (const auto& window : until(history_of(trace, site), first_step_ns))
      peak = std::max(peak, window.layer_bytes);
  }
  return peak;
}

// The refused request is not the need: the rest of the weights, the gradients and the optimizer's state may
// be still to come.
void estimate_need(const Trace& trace, FailureSummary& failure) {
  failure.need_bytes = failure.allocated_bytes + failure.requested_bytes;
  if (failure.stage == Stage::kNone && trace.phase(failure.phase)) {
    failure.need_bytes = std::max(
        failure.need_bytes, failure.allocated_bytes + failure.facts.number("unmoved_bytes").value_or(0));
  }
  failure.fixed = fixed_costs_of(trace, failure);
  if (!failure.fixed || failure.progress.steps >= kStepsToSettle) return;
  const int64_t state_to_come =
      std::max<int64_t>(0, failure.fixed->optimizer - failure.kinds.bytes(Kind::kOptimizer));
  const int64_t in_passes = peak_before_first_step(trace, failure) + failure.fixed->optimizer;
  if (failure.stage != Stage::kOptimizer) failure.need_bytes += state_to_come;
  failure.need_bytes = std::max({failure.need_bytes, failure.fixed->total(), in_passes});
  const bool has_seen_a_whole_pass = failure.stage == Stage::kOptimizer || failure.progress.steps == 1;
  failure.is_estimated = has_seen_a_whole_pass && failure.facts.number("expected_optimizer_bytes");
}

}  // namespace

bool FailureSummary::has_odd_batch() const {
  const auto batch = facts.shape("batch_shape"), usual = facts.shape("usual_batch_shape");
  return batch && usual && !is_copying && batch->elements >= kOddBatch * usual->elements;
}

bool FailureSummary::is_bound_by_card() const {
  return is_refusal() || !free_bytes || requested_bytes + kLargestRounding > *free_bytes;
}

std::vector<Share> FailureSummary::shares_in_the_way() const {
  std::vector<Share> all = shares;
  if (is_bound_by_card()) all.insert(all.end(), driver_shares.begin(), driver_shares.end());
  return all;
}

Request FailureSummary::refused() const {
  const bool has_context =
      !sum || sum->unmeasured_loads || std::ranges::count(sum->terms, Part::kContext, &Term::part);
  return {has_size ? std::optional(requested_bytes) : std::nullopt, device == trace::kHost, !has_context,
          api};
}

int64_t FailureSummary::lacking_bytes() const {
  if (is_refusal()) return std::max<int64_t>(1, requested_bytes - free_bytes.value_or(0));
  return std::max<int64_t>(0, reserved_bytes + requested_bytes - limit_bytes.value_or(reserved_bytes));
}

std::optional<int64_t> FailureSummary::shortfall_bytes() const {
  if (is_refusal()) return has_size && free_bytes ? std::optional(lacking_bytes()) : std::nullopt;
  return limit_bytes ? std::optional(std::max(need_bytes - *limit_bytes, lacking_bytes())) : std::nullopt;
}

std::vector<Line> lines_with_request(const Trace& trace, const trace::Failure& failure,
                                     std::vector<Share> shares, int64_t request_bytes) {
  const Site refused{.device = failure.device,
                     .layer = failure.layer == trace::Layer::kTensor ? failure.layer : trace::Layer::kDriver,
                     .stack = failure.stack,
                     .native_stack = failure.native_stack};
  shares.push_back({&refused, request_bytes, 1});
  std::vector<Line> lines = lines_of(trace, shares);
  add_callers(trace, shares, lines);
  return lines;
}

FailureSummary summarise_failure(const Trace& trace, const trace::Failure& failure) {
  FailureSummary summary{failure, went_on(trace, failure)};
  summary.requested_bytes = std::clamp<int64_t>(failure.requested_bytes, 1, kLargestRequest);
  for (const trace::Holding& holding : trace.holdings) {
    const Site& site = trace.site(holding.site);
    if (holding.failure != failure.id || site.device != failure.device) continue;
    const Share share{&site, holding.bytes, holding.blocks};
    summary.stranded_bytes += holding.stranded_bytes;
    if (site.layer == trace::Layer::kTensor) {
      summary.shares.push_back(share);
    } else if (site.layer != trace::Layer::kProcess && is_in_nvml(site.backing) &&
               !is_explained_by_tensors(trace, site)) {
      summary.driver_shares.push_back(share);
    }
  }
  summary.request = lines_with_request(trace, failure, {}, summary.requested_bytes).front();
  summary.held = lines_of(trace, summary.shares);
  summary.kinds = breakdown_of(trace, failure.id, failure.device, failure.allocated_bytes);
  summary.facts = Facts(trace, failure.id);
  if (ending_of(trace) != Ending::kSnapshot) summary.holders = largest_holders(account_at(trace, failure));
  summary.is_copying = trace::is_copying(trace.category(failure.phase));
  summary.sum = sum_at(trace, failure.id, failure.device);
  if (!summary.sum && !summary.survived) summary.sum = sum_at(trace, trace::kLatestReading, failure.device);
  summary.free_bytes = summary.facts.number("free_bytes");
  if (const auto capacity = capacity_of(trace, failure.device);
      !summary.free_bytes && capacity && summary.sum && summary.sum->card_bytes)
    summary.free_bytes = std::max<int64_t>(0, *capacity - *summary.sum->card_bytes);
  if (summary.is_refusal()) {
    summary.library = library_of(trace, failure.stack, failure.native_stack);
    summary.has_size = failure.requested_bytes > 0;
    return summary;
  }
  if (const auto allowed = summary.facts.number("allowed_bytes")) {
    summary.limit_bytes =
        std::min(*allowed, failure.reserved_bytes + summary.facts.number("free_bytes").value_or(*allowed));
  }
  estimate_need(trace, summary);
  if (summary.survived) return summary;
  const Workload cut_short = read_iterations(trace, failure.id, failure.device);
  summary.composition = cut_short.empty() ? composition_of(trace, summary.shares)
                                          : composition_at(trace, cut_short[0], Tensor::kNever);
  correct_kinds(summary.kinds, summary.composition);
  summary.forecast = predict(trace, summary);
  summary.need_bytes = std::max(summary.need_bytes, peak_of(summary.forecast.workload));
  summary.is_estimated |= summary.forecast.is_whole;
  return summary;
}

}  // namespace gpumemtrace::analyzer
