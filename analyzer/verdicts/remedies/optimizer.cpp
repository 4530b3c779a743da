#include "analyzer/verdicts/remedies/parts.h"

namespace gpumemtrace::analyzer::changes {

void drop_gradients_early(const Setting&, Iteration& iteration) {
  if (!iteration.has_backward()) return;
  scale(iteration, kNothing, [&](const Tensor& tensor) {
    return tensor.role == kGradient && tensor.born < iteration.start && tensor.freed >= iteration.start &&
           tensor.freed < iteration.backward;
  });
}

static bool can_be_fused(const Setting& job) {
  constexpr std::array kFusable{"Adam", "AdamW", "SGD", "Adagrad"};
  return std::ranges::count(kFusable, job.facts.text("optimizer").value_or("")) > 0;
}

void fuse_step(const Setting& job, Iteration& iteration) {
  if (can_be_fused(job)) scale(iteration, kNothing, is_any(kStepTemporary));
}

// The others can still update one weight at a time.
void step_in_for_loop(const Setting& job, Iteration& iteration) {
  const int64_t temporaries = iteration.bytes(kStepTemporary);
  if (job.facts.number("expected_step_bytes") <= kMost.of(job.highest.bytes(is_trainable_weight))) return;
  if (!temporaries || can_be_fused(job)) return;
  int64_t largest = 0;
  for (const Tensor& tensor : iteration.tensors) {
    if (is_trainable_weight(tensor))
      largest = std::max(largest, tensor.bytes / (tensor.row ? tensor.row->blocks : 1));
  }
  scale(iteration, kNothing, is_any(kStepTemporary));
  iteration.tensors.push_back(
      {kStepTemporary, std::min(temporaries, 2 * largest), iteration.step_end - 1, iteration.step_end - 1});
}

void shrink_state(const Setting& job, Iteration& iteration) {
  const auto is_small = [](const Tensor& tensor) {
    return tensor.role == kState && tensor.element_bytes == 1;
  };
  // Adafactor and its like keep far less than a value for each weight.
  if (job.highest.bytes(is_small) ||
      iteration.bytes(kState) < kMost.of(job.highest.bytes(is_trainable_weight)))
    return;
  const int usual = std::max(2, job.highest.bytes([](const Tensor& tensor) {
    return is_trainable_weight(tensor) && tensor.element_bytes == 2;
  })
                                    ? 2
                                    : 4);
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role == kStepTemporary) tensor.bytes = 0;
    if (tensor.role != kState) continue;
    tensor.bytes = kSmallStateBytes.of(tensor.bytes / (tensor.element_bytes ? tensor.element_bytes : usual));
    tensor.element_bytes = 1;
  }
}

}  // namespace gpumemtrace::analyzer::changes
