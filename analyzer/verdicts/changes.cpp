#include "analyzer/verdicts/changes.h"

#include <map>
#include <ranges>
#include <set>

#include "analyzer/model/code.h"
#include "analyzer/model/tensor_roles.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using enum TensorRole;

constexpr Fraction kNothing{0, 1}, kHalf{1, 2};

template <class Counts>
void scale(Iteration& iteration, Fraction factor, Counts counts) {
  for (Tensor& tensor : iteration.tensors)
    tensor.bytes = counts(tensor) ? factor.of(tensor.bytes) : tensor.bytes;
}

auto is_any(auto... roles) {
  return [=](const Tensor& tensor) { return ((tensor.role == roles) || ...); };
}

bool is_trainable_weight(const Tensor& tensor) { return tensor.role == kWeight && tensor.is_trainable; }
int layer_of(const Tensor& tensor) { return tensor.module ? static_cast<int>(tensor.module->layer) : 0; }

// The innermost of those that made it.
std::string_view function_of(const trace::Trace& trace, const Tensor& tensor) {
  const int64_t stack = tensor.row ? trace.site(tensor.row->site).stack : 0;
  const trace::Frame* frame = stack ? &trace.frame(trace.stack(stack).frame) : nullptr;
  return frame && frame->function ? std::string_view(*frame->function) : "";
}

// Training and evaluation mostly have batches of their own.
bool is_like_highest(const Setting& job, const Iteration& iteration) {
  return iteration.builds_graph == job.highest.builds_graph;
}

int first_backward_in_layers(const Iteration& iteration) {
  int first = iteration.backward_end;
  for (const Tensor& tensor : iteration.tensors) {
    if (tensor.role == kInLayer && tensor.born >= iteration.backward) first = std::min(first, tensor.born);
  }
  return first;
}

// ---- Activations

void halve_batch(const Setting& job, Iteration& iteration) {
  const int64_t size = job.highest.input.batch_size;
  if (size > 1 && is_like_highest(job, iteration))
    scale(iteration, {size / 2, size}, std::mem_fn(&Tensor::grows_with_batch));
}

bool is_softmax(const trace::Trace& trace, const Tensor& tensor) {
  return tensor.role == kInLayer && tensor.row &&
         (function_of(trace, tensor) == "softmax" ||
          tensor.row->node.value_or("").ends_with("SoftmaxBackward0"));
}

// Attention's scores go with the square of the length. They are what its module makes of its softmax's size,
// in any precision.
void halve_length(const Setting& job, Iteration& iteration) {
  const bool has_length = job.highest.input.has_tokens || job.highest.input.batch_size == 1;
  if (!has_length || !is_like_highest(job, iteration)) return;
  std::map<const trace::Module*, int64_t> scores;
  for (const Tensor& tensor : iteration.tensors) {
    if (is_softmax(job.trace, tensor) && tensor.module)
      scores[tensor.module] = std::max(scores[tensor.module], tensor.bytes);
  }
  scale(iteration, kHalf, [&](const Tensor& tensor) {
    const auto found = tensor.role == kInLayer ? scores.find(tensor.module) : scores.end();
    return found != scores.end() && std::ranges::any_of(std::array{1, 2, 4}, [&](int part) {
             return std::abs(tensor.bytes - found->second / part) <=
                    std::min(kLargestSlack, tensor.bytes / 16);
           });
  });
  scale(iteration, kHalf, std::mem_fn(&Tensor::grows_with_batch));
}

// The last large one of what a layer leaves. A norm's statistics may come after it.
std::vector<size_t>::iterator output_among(const Iteration& iteration, std::vector<size_t>& left) {
  const auto last_few = std::views::reverse(left) | std::views::take(3);
  const auto bytes_of = [&](size_t index) { return iteration.tensors[index].bytes; };
  const int64_t least = kLayerOutput.of(bytes_of(std::ranges::max(last_few, {}, bytes_of)));
  return std::ranges::find_if(left.rbegin(), left.rend(),
                              [&](size_t index) { return bytes_of(index) >= least; })
             .base() -
         1;
}

// A layer keeps only its input, and makes the rest again as backward reaches it.
void checkpoint_layers(const Setting& job, Iteration& iteration) {
  if (!job.trains() || !iteration.builds_graph || has_checkpointed(job.trace)) return;
  std::vector<std::vector<size_t>> left(iteration.calls.size());
  for (size_t index = 0; index < iteration.tensors.size(); ++index) {
    const Tensor& tensor = iteration.tensors[index];
    if (tensor.call != Tensor::kNoCall && (tensor.role == kInLayer || tensor.role == kCast) &&
        tensor.freed > iteration.calls[tensor.call].last && !(tensor.row && tensor.row->no_grad))
      left[tensor.call].push_back(index);
  }
  int next_under_way = iteration.backward, next_done = 0;
  for (size_t call = left.size(); call-- > 0;) {
    if (left[call].empty()) continue;
    const auto output = output_among(iteration, left[call]);
    iteration.tensors[*output].freed = std::max(iteration.tensors[*output].freed, next_done);
    left[call].erase(output);
    // What is freed sooner was saved by later layers, or by none.
    std::erase_if(left[call], [&](size_t index) { return iteration.tensors[index].freed < next_under_way; });
    std::vector<int> frees;
    for (const size_t index : left[call]) frees.push_back(iteration.tensors[index].freed);
    if (frees.empty()) continue;
    std::ranges::sort(frees);
    for (const size_t index : left[call]) {
      Tensor again = iteration.tensors[index];
      // Autocast keeps its casts until the forward pass ends.
      const bool is_cached = again.role == kCast && again.module->trainable;
      iteration.tensors[index].freed = is_cached ? iteration.backward - 1 : iteration.calls[call].last;
      again.born = frees.front();
      again.call = Tensor::kNoCall;
      iteration.tensors.push_back(again);
    }
    if (frees.front() == Tensor::kNever) continue;
    next_under_way = frees[frees.size() / 2] == Tensor::kNever ? frees.front() : frees[frees.size() / 2];
    next_done = *(std::ranges::lower_bound(frees, Tensor::kNever) - 1);
  }
}

void chunk_loss(const Setting& job, Iteration& iteration) {
  if (!job.trains() || !iteration.builds_graph || !iteration.bytes(kLogits)) return;
  const int in_layers = first_backward_in_layers(iteration);
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role != kLogits) continue;
    tensor.bytes = tensor.born < iteration.start ? 0 : kChunk.of(tensor.bytes);
    tensor.freed = std::min(tensor.freed, in_layers);
  }
}

void chunk_request(const Setting& job, Iteration& iteration) {
  if (job.request_bytes <= kOutsizeRequest.of(job.highest.peak_bytes())) return;
  scale(iteration, kChunk, [&](const Tensor& tensor) {
    return tensor.is_activation() && (tensor.role != kLogits || !job.trains()) &&
           tensor.bytes >= kLogitsSize.of(job.request_bytes);
  });
}

void release_logits(const Setting&, Iteration& iteration) {
  if (!iteration.has_backward()) return;
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role != kLogits) continue;
    if (tensor.born < iteration.start && tensor.freed < iteration.backward) tensor.bytes = 0;
    if (tensor.born < iteration.backward && tensor.freed >= iteration.backward_end - 1)
      tensor.freed = iteration.backward - 1;
  }
}

void drop_graph(const Setting& job, Iteration& iteration) {
  constexpr int kMomentsOfUse = 4;
  if (job.trains() || !iteration.builds_graph) return;
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.is_activation() || tensor.role == kCast)
      tensor.freed = std::min(tensor.freed, tensor.born + kMomentsOfUse);
  }
}

// ---- Weights

void cache_casts(const Setting&, Iteration& iteration) {
  std::map<std::pair<const trace::Module*, int>, Tensor*> first_casts;
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role != kCast || !tensor.module->trainable || tensor.born < iteration.start ||
        tensor.born >= iteration.backward)
      continue;
    Tensor*& first = first_casts[{tensor.module, tensor.bytes >= 2 * tensor.module->weight_elements}];
    if (first) first->freed = std::max(first->freed, std::exchange(tensor.freed, -1));
    if (!first) first = &tensor;
  }
}

// Autocast has chosen the activations' types already, and Transformers computes the loss in float32 in any
// case.
void halve_precision(const Setting& job, Iteration& iteration) {
  if (job.highest.weight_element_bytes() != 4) return;
  const bool is_mixed = has_mixed_precision(job.facts),
             widens_logits = uses_file(job.trace, "transformers/loss/");
  scale(iteration, kNothing, is_any(kCast));
  std::set<const Tensor*> masks;  // Dropout makes one, of a byte for each value, beside its result.
  for (size_t index = 1; index < iteration.tensors.size(); ++index) {
    const auto [small, large] = std::minmax({&iteration.tensors[index - 1], &iteration.tensors[index]},
                                            [](auto one, auto other) { return one->bytes < other->bytes; });
    if (function_of(job.trace, *small) == "dropout" && large->row && small->row->site == large->row->site &&
        small->bytes <= kMost.of(large->bytes))
      masks.insert(small);
  }
  scale(iteration, kHalf, [&](const Tensor& tensor) {
    if (tensor.role == kWeight) return tensor.element_bytes == 4;
    if (is_any(kCopy, kGradient, kState, kStepTemporary)(tensor))
      return tensor.element_bytes != 1 && tensor.element_bytes != 2;
    if (tensor.role == kLogits) return !is_mixed && !widens_logits;
    return !is_mixed && !masks.contains(&tensor) &&
           (tensor.is_activation() || tensor.role == kKvCache || tensor.role == kGathered);
  });
}

// Each is brought back to 16 bits for its product.
void quantize_weights(const Setting& job, Iteration& iteration) {
  int64_t largest = 0;
  for (Tensor& tensor : iteration.tensors) {
    if (!layer_of(tensor) || !is_linear(*tensor.module) || (job.trains() && tensor.module->trainable))
      continue;
    if (tensor.role == kCast) tensor.bytes = 0;
    if (tensor.role != kWeight || tensor.element_bytes < 2) continue;
    const int64_t elements = tensor.bytes / tensor.element_bytes;
    largest = std::max(largest, 2 * elements);
    tensor.bytes = kQuantizedBytes.of(elements);
    tensor.element_bytes = 1;
  }
  if (!iteration.calls.empty())
    iteration.tensors.push_back({kCast, largest, iteration.start, iteration.calls.back().last,
                                 Tensor::kNoCall, 0, false, iteration.calls.back().layer});
}

void train_adapters(const Setting& job, Iteration& iteration) {
  const auto is_adaptable = [&](const Tensor& tensor) {
    return tensor.role == kWeight && (!tensor.row || (tensor.module && is_linear(*tensor.module) &&
                                                      (layer_of(tensor) || job.highest.calls.empty())));
  };
  const int64_t weights = job.highest.bytes(kWeight);
  if (!job.trains() || job.highest.bytes(is_trainable_weight) <= kMost.of(weights) ||
      job.highest.bytes(is_adaptable) < kLeastAdaptable.of(weights))
    return;
  scale(iteration, kAdapterShare, is_any(kGradient, kState, kStepTemporary));
  // By module, the large tensors that its call keeps. Its result is the last.
  std::map<std::pair<int, const trace::Module*>, std::vector<Tensor*>> kept;
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role == kInLayer && tensor.call != Tensor::kNoCall && tensor.module &&
        tensor.module->weight_rows && tensor.bytes > kLargestSlack)
      kept[{tensor.call, tensor.module}].push_back(&tensor);
  }
  std::vector<Tensor> copies;
  const int in_layers = first_backward_in_layers(iteration);
  for (const auto& [key, tensors] : kept) {
    const trace::Module& module = *key.second;
    const int64_t inputs = module.weight_elements / module.weight_rows;
    // What a norm scales was kept only for the gradient of its weight.
    if (inputs == 1 && tensors.size() > 1)
      tensors.end()[-2]->freed = std::min(tensors.end()[-2]->freed, tensors.back()->born);
    // Under autocast an adapter casts its input anew, where the layer could share it with others.
    if (is_linear(module) && tensors.size() == 1 && inputs <= module.weight_rows &&
        has_mixed_precision(job.facts)) {
      Tensor& copy = copies.emplace_back(*tensors.back());
      copy.bytes = copy.bytes / module.weight_rows * inputs;
      copy.freed = std::max(copy.freed, in_layers);
    }
  }
  std::ranges::copy(copies, std::back_inserter(iteration.tensors));
}

// ---- Gradients and the optimizer

void drop_gradients_early(const Setting&, Iteration& iteration) {
  if (!iteration.has_backward()) return;
  scale(iteration, kNothing, [&](const Tensor& tensor) {
    return tensor.role == kGradient && tensor.born < iteration.start && tensor.freed >= iteration.start &&
           tensor.freed < iteration.backward;
  });
}

void fuse_step(const Setting& job, Iteration& iteration) {
  constexpr std::array kFusable{"Adam", "AdamW", "SGD", "Adagrad"};
  if (std::ranges::count(kFusable, job.facts.text("optimizer").value_or("")))
    scale(iteration, kNothing, is_any(kStepTemporary));
}

// The others can still update one weight at a time.
void step_in_turn(const Setting& job, Iteration& iteration) {
  const int64_t temporaries = iteration.bytes(kStepTemporary);
  if (job.facts.number("expected_step_bytes") <= kMost.of(job.highest.bytes(is_trainable_weight))) return;
  Iteration fused = iteration;
  fuse_step(job, fused);
  if (!temporaries || !fused.bytes(kStepTemporary)) return;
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

// ---- Sharding

bool is_lasting_gradient(const Iteration& iteration, const Tensor& tensor) {
  return tensor.role == kGradient &&
         (tensor.born < iteration.start || tensor.freed >= iteration.backward_end - 1);
}

bool keeps_whole_gradients(const Setting& job) {
  if (job.ranks() == 1 || !job.highest.end) return false;
  const auto lasting =
      job.highest.levels([&](const Tensor& tensor) { return is_lasting_gradient(job.highest, tensor); });
  return job.facts.number("unsynced_gradient_bytes") ||
         std::ranges::max(lasting) > kUnsyncedGradients.of(job.highest.bytes(is_trainable_weight));
}

void sync_each_batch(const Setting& job, Iteration& iteration) {
  if (!iteration.builds_graph || !keeps_whole_gradients(job)) return;
  scale(iteration, kNothing, [&](const Tensor& tensor) { return is_lasting_gradient(iteration, tensor); });
  iteration.tensors.push_back({kGradient, iteration.bytes(is_trainable_weight)});
}

// As FSDP2 does it. What is outside the layers stays gathered through a pass, as do its gradients. In
// backward, a layer is gathered ahead, and one's gradients wait whole beside the buffer in which they are
// reduced.
void shard_over_two(const Setting& job, Iteration& iteration) {
  if (job.ranks() > 1 || !job.trains()) return;
  std::map<int, int64_t> by_layer;
  for (const Tensor& tensor : iteration.tensors)
    by_layer[layer_of(tensor)] += tensor.role == kWeight && tensor.row ? tensor.bytes : 0;
  const int64_t outside = std::exchange(by_layer[0], 0),
                layer = std::ranges::max(std::views::values(by_layer));
  const int in_layers = first_backward_in_layers(iteration), last = iteration.backward_end - 1;
  std::vector<Tensor> added{{kGathered, outside + layer, iteration.start, last},
                            {kGathered, 3 * layer, in_layers, last}};
  for (const Tensor& tensor : iteration.tensors) {
    if (tensor.role == kGradient && tensor.row && !layer_of(tensor) && tensor.born >= iteration.backward)
      added.push_back({kGradient, tensor.bytes / 2, tensor.born, std::min(tensor.freed, last)});
  }
  scale(iteration, kHalf, is_any(kWeight, kCopy, kGradient, kState, kStepTemporary));
  if (iteration.input.elements) std::ranges::copy(added, std::back_inserter(iteration.tensors));
}

void shard_further(const Setting& job, Iteration& iteration) {
  if (job.ranks() == 1) return;
  const bool has_shards = !keeps_whole_gradients(job);
  scale(iteration, kHalf, [&](const Tensor& tensor) {
    return is_any(kWeight, kCopy, kState, kStepTemporary)(tensor) ||
           (has_shards && is_lasting_gradient(iteration, tensor));
  });
}

constexpr auto kChanges = std::to_array<Change>({
    {RemedyId::kReleaseOutputs, release_logits},
    {RemedyId::kDropGradientsEarly, drop_gradients_early},
    {RemedyId::kNoGrad, drop_graph},
    {RemedyId::kAutocastCache, cache_casts},
    {RemedyId::kFusedOptimizer, fuse_step},
    {RemedyId::kStepInTurn, step_in_turn},
    {RemedyId::kSyncEachBatch, sync_each_batch},
    {RemedyId::kChunkedLoss, chunk_loss},
    {RemedyId::kChunkTensor, chunk_request},
    {RemedyId::kCheckpointing, checkpoint_layers},
    {RemedyId::kSmallerBatch, halve_batch},
    {RemedyId::kSmallerOptimizer, shrink_state},
    {RemedyId::kBfloat16Weights, halve_precision},
    {RemedyId::kQuantizedWeights, quantize_weights},
    {RemedyId::kAdapters, train_adapters},
    {RemedyId::kShorterInput, halve_length},
    {RemedyId::kShard, shard_over_two},
    {RemedyId::kShardFurther, shard_further},
});

}  // namespace

std::span<const Change> all_changes() { return kChanges; }

}  // namespace gpumemtrace::analyzer
