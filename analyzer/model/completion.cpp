#include "analyzer/model/completion.h"

#include <ranges>

#include "analyzer/model/tensor_roles.h"

namespace gpumemtrace::analyzer {
namespace {

using enum TensorRole;
using trace::Stage;

constexpr size_t kMostPredicted = 1 << 20, kMostLayers = 2048;

bool is_saved(const Tensor& tensor) {
  return tensor.is_open() && (tensor.is_activation() || tensor.role == kCast);
}

// What was made from the start of a layer's call until the next, which must follow it in their list.
auto made_in(const LayerCall& call, auto& tensors) {
  return std::span(tensors).subspan(call.first, (&call + 1)->first - call.first);
}

}  // namespace

void Completion::add_request() {
  const Stage stage = failure_.stage;
  const Tensor last = iteration_.tensors.empty() ? Tensor{} : iteration_.tensors.back();
  const int64_t logits = iteration_.bytes([](const Tensor& tensor) { return tensor.role == kLogits; });
  const auto is_as_large = [&](const Tensor& tensor) {
    return tensor.role == kLogits && failure_.requested_bytes >= kLogitsSize.of(kMost.of(tensor.bytes));
  };
  TensorRole role = last.is_activation() && last.role != kLogits ? last.role : kActivation;
  if (logits && role != kInLayer && std::ranges::any_of(iteration_.tensors, is_as_large)) role = kLogits;
  if (stage == Stage::kOptimizer) role = kStepTemporary;
  if (stage == Stage::kGather) role = kGathered;
  if (failure_.is_copying) role = kOther;
  const bool has_backward = iteration_.has_backward(), has_step = iteration_.has_step();
  const int moment = next_moment();
  iteration_.tensors.push_back({role, failure_.requested_bytes, moment, Tensor::kNever,
                                role == kInLayer ? last.call : Tensor::kNoCall});
  if (stage == Stage::kBackward) iteration_.backward_end = iteration_.end;
  if (stage != Stage::kBackward && !has_backward)
    iteration_.backward = iteration_.backward_end = iteration_.end;
  if (!has_step) iteration_.step = iteration_.step_end = iteration_.end;
}

void Completion::go_back_to(int moment) {
  std::erase_if(iteration_.tensors,
                [&](const Tensor& tensor) { return tensor.born >= moment && tensor.role != kOther; });
  for (Tensor& tensor : iteration_.tensors) tensor.born = std::min(tensor.born, moment - 1);
  iteration_.end = moment;
}

void Completion::repeat(std::span<const Tensor> like, const LayerCall& call, const trace::Module* layer) {
  const int shift = iteration_.end - call.first, number = static_cast<int>(iteration_.calls.size());
  iteration_.calls.push_back({layer, call.first + shift, call.last + shift});
  for (Tensor tensor : like) {
    if (tensor.role == kOther) continue;
    tensor.born += shift;
    if (!tensor.is_open()) tensor.freed += shift;
    if (tensor.call != Tensor::kNoCall) tensor.call = number;
    iteration_.tensors.push_back(tensor);
  }
  iteration_.end += static_cast<int>(like.size());
}

std::map<int64_t, int64_t> Completion::weights_by_layer(int64_t model) const {
  std::map<int64_t, int64_t> weights;
  for (const Tensor& tensor : iteration_.tensors) {
    if (tensor.role == kWeight && tensor.module && tensor.module->layer && tensor.module->model == model)
      weights[tensor.module->layer] += tensor.is_trainable ? 2 * tensor.bytes : tensor.bytes;
  }
  return weights;
}

// Whether the output of the last whole layer would have been kept. A graph keeps it for the next layer's
// trainable weights, and may keep it for an input that needs a gradient.
std::optional<bool> Completion::keeps_outputs(std::span<const LayerCall> calls) const {
  const auto saved_by = [&](const LayerCall& call) {
    return std::ranges::count_if(made_in(call, iteration_.tensors), is_saved);
  };
  if (!iteration_.builds_graph) return false;
  if (calls.size() > 2) return saved_by(calls.end()[-3]) >= saved_by(calls.end()[-2]);
  const bool is_trained = std::ranges::any_of(iteration_.tensors, [&](const Tensor& tensor) {
    return tensor.is_trainable && tensor.module && tensor.module->model == calls.back().layer->model;
  });
  return is_trained ? std::optional(true) : std::nullopt;
}

// The layer that failed would have let go of its input as it ended.
void Completion::free_output_of(const LayerCall& whole) {
  const std::span made = made_in(whole, iteration_.tensors);
  for (Tensor& tensor : std::views::reverse(made)) {
    if (!tensor.is_open() || !tensor.is_activation()) continue;
    tensor.freed = whole.first + 2 * static_cast<int>(made.size()) - 1;
    return;
  }
}

// Layers are alike if their weights and gradients are as large.
std::optional<int64_t> Completion::finish_layers() {
  const std::vector<LayerCall> all = iteration_.calls;
  const std::span calls(std::ranges::lower_bound(all, iteration_.start, {}, &LayerCall::first), all.end());
  if (calls.empty()) return std::nullopt;
  const LayerCall& latest = calls.back();
  std::map<int64_t, int64_t> weights = weights_by_layer(latest.layer->model), to_run = weights;
  for (const LayerCall& call : calls) {
    // A loop that calls a layer again may go on for any time.
    if (call.layer->model == latest.layer->model && !to_run.erase(call.layer->id)) return std::nullopt;
  }
  to_run.erase(to_run.begin(), to_run.lower_bound(calls.front().layer->id));
  if (to_run.empty() && iteration_.bytes(kInHead) + iteration_.bytes(kLogits)) return 0;
  // The fate of what the last whole layer made is not yet known, so one before it is better.
  if (std::max(weights.size(), calls.size()) > kMostLayers) return std::nullopt;
  const auto find_like = [&](int64_t bytes) {
    const LayerCall* like = nullptr;
    for (const LayerCall& call : calls.first(calls.size() - 1)) {
      if (std::abs(weights[call.layer->id] - bytes) <= kLikeLayer.of(bytes) &&
          (!like || &call + 1 != &latest))
        like = &call;
    }
    return like;
  };
  if (!find_like(weights[latest.layer->id])) return std::nullopt;
  const auto keeps = keeps_outputs(calls);
  if (!keeps.value_or(false)) free_output_of(calls.end()[-2]);
  const std::vector<Tensor> seen = iteration_.tensors;
  go_back_to(latest.first);
  iteration_.calls.pop_back();
  to_run.emplace(latest.layer->id, weights[latest.layer->id]);
  bool is_whole = keeps.has_value();
  for (const int64_t bytes : std::views::values(to_run)) {
    if (iteration_.tensors.size() > kMostPredicted) return std::nullopt;
    const LayerCall* like = find_like(bytes);
    is_whole &= like != nullptr;
    if (like) repeat(made_in(*like, seen), *like, like->layer);
  }
  iteration_.backward = iteration_.backward_end = iteration_.step = iteration_.step_end = iteration_.end;
  return is_whole ? std::optional<int64_t>(to_run.size()) : std::nullopt;
}

// Cross-entropy works in float32. It keeps the log-probabilities, and its backward pass makes two gradients
// of their size.
bool Completion::finish_loss(bool makes_logits) {
  const auto is_new_logits = [&](const Tensor& tensor) {
    return tensor.role == kLogits && tensor.born >= iteration_.start;
  };
  const auto first = std::ranges::find_if(iteration_.tensors, is_new_logits);
  const int width =
      has_mixed_precision(failure_.facts) ? 2 : std::clamp(iteration_.weight_element_bytes(), 2, 4);
  const double predicted = makes_logits && iteration_.input.has_tokens
                               ? static_cast<double>(iteration_.input.elements) *
                                     static_cast<double>(failure_.facts.number("vocabulary").value_or(0))
                               : 0;
  const int64_t elements = first != iteration_.tensors.end()
                               ? first->bytes / width
                               : static_cast<int64_t>(std::min(predicted, 0x1p48));
  if (!elements) return true;
  const auto live = std::ranges::count_if(
      iteration_.tensors, [&](const Tensor& tensor) { return is_new_logits(tensor) && tensor.is_open(); });
  if (failure_.stage != Stage::kBackward && live > (uses_function(trace_, "cross_entropy") ? 3 : 2))
    return false;
  int gradients = 2;
  if (failure_.stage == Stage::kBackward) {
    for (const Tensor& tensor : iteration_.tensors) {
      if (tensor.born >= iteration_.backward)
        gradients -= tensor.role == kLogits ? 1 : tensor.role == kInLayer ? 2 : 0;
    }
  } else {
    // A request for the logits themselves has no role yet.
    const Tensor& request = iteration_.tensors.back();
    if (first != iteration_.tensors.end()) {
      go_back_to(first->born);
    } else if (!request.row && is_block_for(request.bytes, elements * width)) {
      go_back_to(request.born);
    }
    const int moment = next_moment();
    add(kLogits, elements * width, moment, moment);
    if (width == 2) add(kLogits, elements * 4, moment, moment);
    add(kLogits, elements * 4, moment);
    iteration_.backward = iteration_.end;
  }
  if (!failure_.fixed) return true;
  const int moment = next_moment();
  for (; gradients > 0; --gradients) add(kLogits, elements * 4, moment, moment);
  for (Tensor& tensor : iteration_.tensors)
    tensor.freed = is_new_logits(tensor) ? std::min(tensor.freed, moment) : tensor.freed;
  return true;
}

// Each layer in turn works beside what it saved, lets go of that, and leaves gradients in proportion to it. A
// tensor outside the layers counts as one.
void Completion::finish_backward(const FixedCosts& fixed, bool is_whole) {
  struct Work {
    std::vector<size_t> saved;
    int64_t saved_bytes = 0, largest = 0, made = 0;
  };
  std::map<int, Work, std::greater<>> by_start;
  double all_saved = 0;
  for (size_t index = 0; index < iteration_.tensors.size(); ++index) {
    const Tensor& tensor = iteration_.tensors[index];
    if (tensor.born < iteration_.start || (!tensor.is_activation() && tensor.role != kCast)) continue;
    const bool is_in_call = tensor.call != Tensor::kNoCall && tensor.call < std::ssize(iteration_.calls);
    Work& work = by_start[is_in_call ? iteration_.calls[tensor.call].first : tensor.born];
    if (is_in_call)
      std::tie(work.largest, work.made) =
          std::pair(std::max(work.largest, tensor.bytes), work.made + tensor.bytes);
    if (!is_saved(tensor)) continue;
    work.saved.push_back(index);
    work.saved_bytes += tensor.bytes;
    all_saved += static_cast<double>(tensor.bytes);
  }
  const bool runs_again = has_checkpointed(trace_);
  int64_t to_come = fixed.gradients - iteration_.open_bytes(kGradient);
  // Unsynchronised gradients are those of earlier batches.
  if (failure_.facts.number("unsynced_gradient_bytes")) add(kGradient, std::exchange(to_come, 0), 0);
  const double share = static_cast<double>(to_come) / std::max(1.0, all_saved);
  iteration_.backward = std::min(iteration_.backward, iteration_.end);
  for (const Work& work : std::views::values(by_start)) {
    if (work.saved.empty()) continue;
    const int moment = next_moment();
    const auto gradients = static_cast<int64_t>(share * static_cast<double>(work.saved_bytes));
    for (const size_t index : work.saved) iteration_.tensors[index].freed = moment;
    add(kGradient, gradients, moment + 1);
    to_come -= gradients;
    if (is_whole) add(kInLayer, 2 * work.largest + (runs_again ? kMost.of(work.made) : 0), moment, moment);
  }
  add(kGradient, to_come, next_moment());
  iteration_.backward_end = iteration_.end;
}

void Completion::finish_step(const FixedCosts& fixed) {
  if (failure_.stage != Stage::kOptimizer) iteration_.step = iteration_.end;
  // The request may be for state, and the step's needs are known.
  if (failure_.stage == Stage::kOptimizer && failure_.facts.number("expected_optimizer_bytes"))
    iteration_.tensors.pop_back();
  add(kStepTemporary, fixed.step - iteration_.open_bytes(kStepTemporary), next_moment());
  iteration_.step_end = iteration_.end;
}

// After the prompt.
void Completion::finish_generating(int64_t full_bytes) {
  for (Tensor& tensor : iteration_.tensors)
    tensor.freed = is_saved(tensor) ? iteration_.end - 1 : tensor.freed;
  add(kKvCache, full_bytes - iteration_.open_bytes(kKvCache), next_moment());
}

}  // namespace gpumemtrace::analyzer
