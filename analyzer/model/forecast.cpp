#include "analyzer/model/forecast.h"

#include "analyzer/model/completion.h"

namespace gpumemtrace::analyzer {
namespace {

using enum TensorRole;
using trace::Category;
using trace::Stage;
using trace::Trace;

// From the second step on, all the optimizer's state is there throughout.
void add_state(Iteration& iteration, int64_t state_bytes) {
  for (Tensor& tensor : iteration.tensors) tensor.born = tensor.role == kState ? 0 : tensor.born;
  const int64_t to_come = state_bytes - iteration.bytes(kState);
  if (to_come > 0) iteration.tensors.push_back({kState, to_come});
}

// A token's pass copies a layer's keys and values, and attends to them all.
void fill_kv_cache(Iteration& iteration, int64_t full_bytes) {
  int64_t carried = 0, blocks = 0;
  for (const Tensor& tensor : iteration.tensors) {
    if (tensor.role != kKvCache || tensor.born >= iteration.start || !tensor.row) continue;
    carried += tensor.bytes;
    blocks += tensor.row->blocks;
  }
  if (!carried || carried >= full_bytes) return;
  const double growth = static_cast<double>(full_bytes) / static_cast<double>(carried);
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role == kKvCache || (tensor.role == kInLayer && tensor.bytes >= kMost.of(carried / blocks)))
      tensor.bytes = static_cast<int64_t>(
          std::min(growth * static_cast<double>(tensor.bytes), static_cast<double>(full_bytes)));
  }
}

// Those before the failure, but for attempts that failed too.
Workload earlier_iterations(const Trace& trace, const FailureSummary& failure) {
  Workload workload = read_iterations(trace, trace::kNoFailure, failure.device);
  std::erase_if(workload, [&](const Iteration& iteration) {
    return iteration.row->last_allocation >= failure.progress.allocations ||
           std::ranges::any_of(trace.failures, [&](const trace::Failure& other) {
             return other.progress.allocations + 1 >= iteration.row->first_allocation &&
                    other.progress.allocations <= iteration.row->last_allocation;
           });
  });
  return workload;
}

Iteration cut_short_by(const Trace& trace, const FailureSummary& failure) {
  Workload read = read_iterations(trace, failure.id, failure.device);
  Iteration iteration =
      read.empty() ? iteration_of(failure.kinds, failure.allocated_bytes) : std::move(read.front());
  // It may have failed before its first activation.
  iteration.builds_graph |= failure.facts.text("builds_graph") && !failure.is_copying;
  if (const auto shape = failure.facts.shape("batch_shape"); shape && !iteration.row)
    iteration.input.batch_size = shape->batch_size;
  return iteration;
}

// A loss that is fused with the head never makes them. Liger and TRL wrap the model's forward pass to do
// that.
bool makes_logits(const Trace& trace, const Workload& earlier) {
  return !uses_file(trace, "liger_kernel/") && !uses_function(trace, "_fused_forward") &&
         std::ranges::none_of(earlier, [](const Iteration& one) { return one.has_backward() && !one.head; });
}

}  // namespace

Forecast predict(const Trace& trace, const FailureSummary& failure) {
  Forecast forecast{earlier_iterations(trace, failure)};
  Completion completion(trace, failure, cut_short_by(trace, failure));
  Iteration& iteration = completion.iteration();
  const auto carried = [&](TensorRole role) {
    return iteration.bytes(
        [&](const Tensor& tensor) { return tensor.role == role && tensor.born < iteration.start; });
  };
  const bool is_generating = trace.category(failure.phase) == Category::kGenerate,
             is_decoding =
                 is_generating && carried(kKvCache) && iteration.input.elements == iteration.input.batch_size,
             is_in_pass = !failure.is_copying && !iteration.has_step() && failure.stage != Stage::kOptimizer,
             is_in_forward = is_in_pass && !iteration.has_backward() && failure.stage != Stage::kBackward;
  // Earlier passes that wait for the same backward show that any number may follow.
  const bool is_one_of_several = carried(kInLayer) > kMost.of(iteration.open_bytes(kInLayer));
  const int64_t full_kv_bytes = is_generating ? failure.facts.number("kv_full_bytes").value_or(0) : 0;
  forecast.kv_cache_to_come =
      std::max<int64_t>(0, full_kv_bytes - failure.kinds.bytes(trace::Kind::kKvCache));
  completion.add_request();
  forecast.is_whole = iteration.row && !failure.is_copying;
  if (is_in_forward && !is_decoding && iteration.row) {
    const auto layers = is_one_of_several ? std::nullopt : completion.finish_layers();
    forecast.layers_to_come = layers.value_or(0);
    forecast.is_whole = layers.has_value();
  }
  if (is_in_pass && iteration.builds_graph && forecast.is_whole)
    forecast.is_whole = completion.finish_loss(makes_logits(trace, forecast.workload));
  if (const auto& fixed = failure.fixed) {
    forecast.is_whole &= failure.progress.steps > 0 || failure.facts.number("expected_optimizer_bytes");
    if (is_in_pass) completion.finish_backward(*fixed, forecast.is_whole);
    if (is_in_pass || failure.stage == Stage::kOptimizer) completion.finish_step(*fixed);
  } else if (is_generating) {
    if (!is_decoding) completion.finish_generating(full_kv_bytes);
    forecast.is_whole &= full_kv_bytes > 0;
  } else {
    // What follows a pass that is no training's is not known.
    forecast.is_whole &=
        is_in_forward && iteration.builds_graph && trace.category(failure.phase) != Category::kTrain;
  }
  if (const int64_t unmoved = failure.is_copying ? failure.facts.number("unmoved_bytes").value_or(0) : 0) {
    iteration.tensors.back() = {.role = kWeight,
                                .bytes = std::max(unmoved, failure.requested_bytes),
                                .element_bytes = iteration.weight_element_bytes()};
  }
  forecast.workload.push_back(std::move(iteration));
  for (Iteration& one : forecast.workload) {
    if (failure.fixed && (one.builds_graph || &one == &forecast.workload.back()))
      add_state(one, failure.fixed->optimizer);
    if (full_kv_bytes && one.input.elements == one.input.batch_size) fill_kv_cache(one, full_kv_bytes);
  }
  return forecast;
}

}  // namespace gpumemtrace::analyzer
