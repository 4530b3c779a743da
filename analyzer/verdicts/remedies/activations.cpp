#include <map>
#include <ranges>

#include "analyzer/verdicts/remedies/parts.h"

namespace gpumemtrace::analyzer::changes {

void halve_batch(const Setting& job, Iteration& iteration) {
  const int64_t size = batch_size_of(job.facts, job.highest).value_or(job.highest.input.batch_size ? 2 : 0);
  if (size < 2 || !is_like_highest(job, iteration)) return;
  scale(iteration, {size / 2, size}, std::mem_fn(&Tensor::grows_with_batch));
  scale(iteration, {size / 2, size}, std::mem_fn(&Tensor::is_pairwise));
}

static bool is_softmax(const trace::Trace& trace, const Tensor& tensor) {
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
static std::vector<size_t>::iterator output_among(const Iteration& iteration, std::vector<size_t>& left) {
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
  if (!job.trains() || !iteration.builds_graph || iteration.is_evaluation || has_checkpointed(job.trace))
    return;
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
  if ((job.trains() && !iteration.is_evaluation) || !iteration.builds_graph) return;
  for (Tensor& tensor : iteration.tensors) {
    if (tensor.is_activation() || tensor.role == kCast)
      tensor.freed = std::min(tensor.freed, tensor.born + kMomentsOfUse);
  }
}

}  // namespace gpumemtrace::analyzer::changes
