// One iteration on one device, as the lives of its tensors. Time is counted in moments, one for each
// allocation.
#pragma once
#include <algorithm>
#include <climits>
#include <functional>
#include <numeric>
#include <utility>

#include "analyzer/model/breakdown.h"
#include "analyzer/model/facts.h"

namespace gpumemtrace::analyzer {

// A finer `trace::Kind`, which says what would make a tensor smaller.
enum class TensorRole : uint8_t {
  kWeight,
  kGathered,  // a whole copy of sharded weights
  kCast,      // autocast's copy of a weight
  kCopy,      // the job's own, such as a moving average
  kGradient,  // of a weight
  kBucket,    // in which DDP reduces gradients
  kState,
  kStepTemporary,
  kKvCache,  // These from here on grow with the batch. An activation's gradient has the activation's role.
  kInLayer,
  kLogits,  // and whatever the loss makes of that size
  kInHead,
  kActivation,
  kInput,
  kOther  // which does not
};
constexpr auto names_of(TensorRole) {
  return trace::names("weights", "gathered-weights", "cast-weights", "copied-weights", "gradients",
                      "gradient-buckets", "optimizer-state", "step-temporaries", "kv-cache",
                      "layer-activations", "logits", "head-activations", "activations", "inputs", "other");
}

struct Tensor {
  static constexpr int kNever = INT_MAX, kNoCall = -1;

  TensorRole role = TensorRole::kOther;
  int64_t bytes = 0;
  int born = 0, freed = kNever;  // It is live at both.
  int call = kNoCall;            // of a layer, in whose forward pass it was made
  int element_bytes = 0;         // if an inventory met it
  bool is_trainable = false;
  bool is_pairwise = false;  // It has a value for each pair of samples, as for a contrastive loss.
  const trace::Module* module = nullptr;
  const trace::IterationTensor* row = nullptr;  // null for one that is predicted

  bool is_open() const { return freed == kNever; }
  bool grows_with_batch() const { return role >= TensorRole::kKvCache && role <= TensorRole::kInput; }
  bool is_activation() const { return role >= TensorRole::kInLayer && role <= TensorRole::kActivation; }
};

// The forward pass of one of a model's repeated blocks.
struct LayerCall {
  const trace::Module* layer;
  int first, last;
};

struct Iteration {
  std::vector<Tensor> tensors{};
  std::vector<LayerCall> calls{};
  // Tensors before `start` were carried into it. A stage that it lacks is empty.
  int start = 0, backward = 0, backward_end = 0, step = 0, step_end = 0, end = 0;
  const trace::Iteration* row = nullptr;
  trace::ModelInput input{};
  const trace::Module* head = nullptr;  // that makes the logits
  bool builds_graph = false, is_evaluation = false;

  bool has_backward() const { return backward < backward_end; }
  bool has_step() const { return step < step_end; }

  // The bytes that are live at each moment.
  template <class Counts>
  std::vector<int64_t> levels(Counts counts) const {
    std::vector<int64_t> levels(end + 1);
    for (const Tensor& tensor : tensors) {
      if (!counts(tensor) || tensor.born > tensor.freed || tensor.born >= end) continue;
      levels[tensor.born] += tensor.bytes;
      levels[std::min(tensor.freed, end - 1) + 1] -= tensor.bytes;
    }
    levels.pop_back();
    std::partial_sum(levels.begin(), levels.end(), levels.begin());
    return levels;
  }
  std::vector<int64_t> levels() const {
    return levels([](const Tensor&) { return true; });
  }
  int64_t peak_bytes() const { return end ? std::ranges::max(levels()) : 0; }

  // Of all its tensors that count, whenever they are live.
  template <class Counts>
  int64_t bytes(Counts counts) const {
    int64_t sum = 0;
    for (const Tensor& tensor : tensors) sum += counts(tensor) ? tensor.bytes : 0;
    return sum;
  }
  int64_t bytes(TensorRole role) const {
    return bytes([role](const Tensor& tensor) { return tensor.role == role; });
  }
  // Of those that are still live as it ends.
  int64_t open_bytes(TensorRole role) const {
    return bytes([role](const Tensor& tensor) { return tensor.role == role && tensor.is_open(); });
  }
  // Of most of the weights. 0 if there are none.
  int weight_element_bytes() const;
};

// The iterations that can set a device's peak.
using Workload = std::vector<Iteration>;
int64_t peak_of(const Workload& workload);

// Those that the trace has for a failure or, with trace::kNoFailure, for the stages' peaks.
Workload read_iterations(const trace::Trace& trace, int64_t failure, int device);

// Where the trace has no iteration: one moment, with a tensor for each part.
Iteration iteration_of(const Breakdown& kinds, int64_t total_bytes);

// As the user counts it. Nothing if the first dimension may be another.
std::optional<int64_t> batch_size_of(const Facts& facts, const Iteration& iteration);

// Whether passes compute in 16 bits, whatever the weights are.
bool has_mixed_precision(const Facts& facts);

}  // namespace gpumemtrace::analyzer
