// What the changes have in common.
#pragma once
#include "analyzer/model/tensor_roles.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/verdicts/remedies/changes.h"

namespace gpumemtrace::analyzer::changes {

using enum TensorRole;

constexpr Fraction kNothing{0, 1}, kHalf{1, 2};

template <class Counts>
void scale(Iteration& iteration, Fraction factor, Counts counts) {
  for (Tensor& tensor : iteration.tensors)
    tensor.bytes = counts(tensor) ? factor.of(tensor.bytes) : tensor.bytes;
}

inline auto is_any(auto... roles) {
  return [=](const Tensor& tensor) { return ((tensor.role == roles) || ...); };
}

inline bool is_trainable_weight(const Tensor& tensor) {
  return tensor.role == kWeight && tensor.is_trainable;
}
inline int layer_of(const Tensor& tensor) {
  return tensor.module ? static_cast<int>(tensor.module->layer) : 0;
}

// The innermost of those that made it.
inline std::string_view function_of(const trace::Trace& trace, const Tensor& tensor) {
  const int64_t stack = tensor.row ? trace.site(tensor.row->site).stack : 0;
  const trace::Frame* frame = stack ? &trace.frame(trace.stack(stack).frame) : nullptr;
  return frame && frame->function ? std::string_view(*frame->function) : "";
}

// Training and evaluation mostly have batches of their own.
inline bool is_like_highest(const Setting& job, const Iteration& iteration) {
  return iteration.builds_graph == job.highest.builds_graph;
}

inline int first_backward_in_layers(const Iteration& iteration) {
  int first = iteration.backward_end;
  for (const Tensor& tensor : iteration.tensors) {
    if (tensor.role == kInLayer && tensor.born >= iteration.backward) first = std::min(first, tensor.born);
  }
  return first;
}

}  // namespace gpumemtrace::analyzer::changes
