#include <map>
#include <ranges>

#include "analyzer/verdicts/remedies/parts.h"

namespace gpumemtrace::analyzer::changes {

static bool is_lasting_gradient(const Iteration& iteration, const Tensor& tensor) {
  return tensor.role == kGradient &&
         (tensor.born < iteration.start || tensor.freed >= iteration.backward_end - 1);
}

static bool keeps_whole_gradients(const Setting& job) {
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
  scale(iteration, kNothing, is_any(kBucket));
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

}  // namespace gpumemtrace::analyzer::changes
