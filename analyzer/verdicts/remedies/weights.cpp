#include <map>
#include <set>

#include "analyzer/model/code.h"
#include "analyzer/verdicts/remedies/parts.h"

namespace gpumemtrace::analyzer::changes {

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

static bool is_written_out_norm(const Setting& job, const Tensor& tensor) {
  const trace::Module* module = tensor.module;
  return module && module->weight_rows && module->weight_rows == module->weight_elements &&
         function_of(job.trace, tensor) == "forward";
}

// Autocast leaves a norm that is written out in Python to the type of its input. What that scales then has 16
// bits, and the layers after it share its result, where each had a cast of its own.
static void narrow_norms(const Setting& job, Iteration& iteration) {
  std::vector<std::vector<Tensor*>> calls;  // of modules: the large tensors that each made
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.role != kInLayer || tensor.call == Tensor::kNoCall || tensor.bytes <= kLargestSlack) continue;
    if (calls.empty() || calls.back().back()->module != tensor.module) calls.emplace_back();
    calls.back().push_back(&tensor);
  }
  const Tensor* result = nullptr;
  int casts = 0;
  for (const std::vector<Tensor*>& made : calls) {
    if (made.size() < 2) continue;
    if (is_written_out_norm(job, *made.back())) {
      made.end()[-2]->bytes /= 2;
      std::tie(result, casts) = std::pair(made.back(), 0);
    } else if (result && made[0]->born <= result->freed && made[0]->module && is_linear(*made[0]->module) &&
               casts++) {
      made[0]->bytes = 0;
    }
  }
}

// Autocast has chosen the activations' types already, and Transformers computes the loss in float32 in any
// case.
void halve_precision(const Setting& job, Iteration& iteration) {
  if (job.highest.weight_element_bytes() != 4) return;
  const bool is_mixed = has_mixed_precision(job.facts),
             widens_logits = uses_file(job.trace, "transformers/loss/");
  scale(iteration, kNothing, is_any(kCast));
  if (is_mixed) narrow_norms(job, iteration);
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
    if (is_any(kCopy, kGradient, kBucket, kState, kStepTemporary)(tensor))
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
    iteration.tensors.push_back({.role = kCast,
                                 .bytes = largest,
                                 .born = iteration.start,
                                 .freed = iteration.calls.back().last,
                                 .module = iteration.calls.back().layer});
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
  scale(iteration, kAdapterShare, is_any(kGradient, kBucket, kState, kStepTemporary));
  iteration.tensors.push_back({kCopy, kAdapterShare.of(iteration.bytes(kWeight))});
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
    // A norm that is written out in Python kept what it scales only for the gradient of its weight.
    if (tensors.size() > 1 && is_written_out_norm(job, *tensors.back()))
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

}  // namespace gpumemtrace::analyzer::changes
