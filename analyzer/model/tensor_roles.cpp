#include "analyzer/model/tensor_roles.h"

#include <map>
#include <set>

#include "analyzer/model/code.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using enum TensorRole;
using trace::Category;
using trace::Kind;
using trace::Stage;
using trace::Trace;

// A batch can be as long as a weight is wide, and activations then have the weight's size. But a call of a
// module, or the backward pass through it, has one copy of each weight.
class WeightCopies {
 public:
  // `is_telling` if no activation is of about that size.
  bool claim(const Tensor& tensor, int element_bytes, bool is_telling = false) {
    if (!tensor.module) return false;
    if (std::exchange(module_, tensor.module) != tensor.module) claimed_.clear();
    return std::ranges::any_of(std::array{module_->weight_elements, module_->other_elements},
                               [&](int64_t elements) {
                                 return elements && is_block_for(tensor.bytes, elements * element_bytes) &&
                                        (claimed_.insert(elements * element_bytes).second || is_telling);
                               });
  }

 private:
  const trace::Module* module_ = nullptr;
  std::set<int64_t> claimed_;
};

class RoleFinder {
 public:
  RoleFinder(const Trace& trace, Iteration& iteration) : trace_(trace), iteration_(iteration) {}

  void by_kind();
  void by_library();
  void find_casts();
  void find_copies();
  void find_gradients();
  void find_head();
  void find_pairwise();

 private:
  const trace::Site& site_of(const Tensor& tensor) const { return trace_.site(tensor.row->site); }
  bool is_made_for_batch(const Tensor& tensor) const;
  std::string_view file_of(const Tensor& tensor) const;

  const Trace& trace_;
  Iteration& iteration_;
};

// Outside models, as for a loss, a metric or the next batch.
bool RoleFinder::is_made_for_batch(const Tensor& tensor) const {
  const trace::Site& site = site_of(tensor);
  return iteration_.input.elements && tensor.born >= iteration_.start && !site.in_operation &&
         site.frees > 0 && trace_.category(site.phase) == Category::kEval;
}

// The installed file of its innermost frame.
std::string_view RoleFinder::file_of(const Tensor& tensor) const {
  const int64_t stack = site_of(tensor).stack;
  return stack ? installed_path(trace_.frame(trace_.stack(stack).frame).file).value_or("") : "";
}

// What libraries make that no inventory meets.
void RoleFinder::by_library() {
  std::map<int64_t, std::string_view> files;  // by site
  for (Tensor& tensor : iteration_.tensors) {
    if (!tensor.is_activation() && tensor.role != kOther) continue;
    const auto [known, is_new] = files.try_emplace(tensor.row->site);
    const std::string_view file = is_new ? known->second = file_of(tensor) : known->second;
    const bool is_for_other_ranks = file.starts_with("torch/distributed/") || file.starts_with("deepspeed/");
    if (is_for_other_ranks && site_of(tensor).stage == Stage::kBackward) tensor.role = kGradient;
    if (file == "torch/nn/parallel/distributed.py") tensor.role = kBucket;
    if (file == "transformers/cache_utils.py" && tensor.row->no_grad && !iteration_.builds_graph)
      tensor.role = kKvCache;
  }
}

// A module's result may only happen to be as wide as the batch is long.
void RoleFinder::find_pairwise() {
  const int64_t size = iteration_.input.batch_size;
  if (size < kLeastPairwiseBatch || size > INT32_MAX / 2) return;
  for (Tensor& tensor : iteration_.tensors) {
    tensor.is_pairwise =
        tensor.is_activation() && tensor.role != kInLayer &&
        (!tensor.module || !tensor.module->weight_rows) &&
        (is_block_for(tensor.bytes, 2 * size * size) || is_block_for(tensor.bytes, 4 * size * size));
  }
}

void RoleFinder::by_kind() {
  for (Tensor& tensor : iteration_.tensors) {
    const Stage stage = site_of(tensor).stage;
    const bool is_new = tensor.born >= iteration_.start;
    // What a step makes and keeps is state, whether or not an inventory has met it since.
    const bool lasts = !is_new || (tensor.is_open() && !iteration_.row->failure);
    tensor.role = role_of(tensor.row->kind, tensor.element_bytes || (stage == Stage::kOptimizer && lasts));
    if (stage == Stage::kGather) tensor.role = kGathered;
    if (tensor.role == kOther && tensor.row->kind == Kind::kOther && is_made_for_batch(tensor))
      tensor.role = kActivation;
    if (tensor.role == kActivation && tensor.module && tensor.module->layer) tensor.role = kInLayer;
    if (tensor.role == kActivation && stage == Stage::kNone && (!is_new || tensor.born > iteration_.backward))
      tensor.role = kInput;
    // A batch can be a view of a whole data set.
    if (tensor.role == kInput &&
        tensor.bytes / tensor.row->blocks > kLargestInput.of(iteration_.input.elements) + kLargestSlack)
      tensor.role = kOther;
  }
}

void RoleFinder::find_casts() {
  if (!has_mixed_precision(Facts(trace_, trace::kNoFailure)) || iteration_.weight_element_bytes() != 4 ||
      iteration_.bytes(kGathered))
    return;
  WeightCopies casts;
  for (Tensor& tensor : iteration_.tensors) {
    if (tensor.is_activation() && !tensor.row->node && casts.claim(tensor, 2)) tensor.role = kCast;
  }
}

void RoleFinder::find_copies() {
  std::map<int64_t, std::pair<int64_t, int64_t>> by_site;  // bytes and blocks; 0 is the weights
  for (const Tensor& tensor : iteration_.tensors) {
    if (tensor.born >= iteration_.start || (tensor.role != kWeight && tensor.role != kOther)) continue;
    auto& [bytes, blocks] = by_site[tensor.role == kWeight ? 0 : tensor.row->site];
    bytes += tensor.bytes;
    blocks += tensor.row->blocks;
  }
  const auto [weights, count] = by_site[0];
  for (Tensor& tensor : iteration_.tensors) {
    if (tensor.role != kOther || tensor.born >= iteration_.start) continue;
    const auto [bytes, blocks] = by_site[tensor.row->site];
    if (std::abs(blocks - count) <= kCopyOfWeights.of(count) &&
        std::abs(bytes - weights) <= kCopyOfWeights.of(weights))
      tensor.role = kCopy;
  }
}

void RoleFinder::find_gradients() {
  std::set<int64_t> activation_sizes;
  for (const Tensor& tensor : iteration_.tensors) {
    if (tensor.is_activation() && !tensor.row->node) activation_sizes.insert(tensor.bytes);
  }
  WeightCopies gradients;
  for (Tensor& tensor : iteration_.tensors) {
    if (site_of(tensor).stage != Stage::kBackward ||
        (tensor.role != kGradient && !tensor.is_activation() && tensor.row->kind != Kind::kOther))
      continue;
    const auto similar = activation_sizes.lower_bound(kMost.of(tensor.bytes) - kLargestSlack / 2);
    const bool is_telling = similar == activation_sizes.end() || *similar > 2 * tensor.bytes;
    const bool is_like_weight =
        tensor.row->node && tensor.module && tensor.module->trainable &&
        (gradients.claim(tensor, 2, is_telling) || gradients.claim(tensor, 4, is_telling));
    const bool lasts = tensor.born < iteration_.start ||
                       (tensor.freed >= iteration_.backward_end && !iteration_.row->failure);
    if (is_like_weight || (lasts && tensor.role != kOther)) tensor.role = kGradient;
  }
}

// The head is what follows the layers. It makes logits if it has far more outputs than inputs.
void RoleFinder::find_head() {
  const int after_layers = iteration_.calls.empty() ? iteration_.backward : iteration_.calls.back().last;
  int64_t logits_bytes = 0;
  for (Tensor& tensor : std::span(iteration_.tensors).subspan(iteration_.start)) {
    if (tensor.born > iteration_.backward && tensor.role == kInLayer) break;
    if (tensor.role != kActivation) continue;
    if (tensor.born > after_layers) tensor.role = kInHead;
    const trace::Module* module = tensor.module;
    if (!module || !is_linear(*module) || !module->weight_rows || tensor.born >= iteration_.backward)
      continue;
    if (std::exchange(iteration_.head, module) != module) logits_bytes = 0;
    const bool is_wide =
        module->weight_rows >= kLeastWidening.of(module->weight_elements / module->weight_rows);
    if (is_wide && (iteration_.calls.empty() || tensor.role == kInHead))
      logits_bytes = std::max(logits_bytes, tensor.bytes);
  }
  if (!logits_bytes) iteration_.head = nullptr;
  for (Tensor& tensor : iteration_.tensors) {
    const bool is_outside_layers =
        tensor.role == kInHead ||
        (tensor.role == kActivation && (tensor.born < iteration_.start || iteration_.calls.empty()));
    if (logits_bytes && is_outside_layers &&
        tensor.bytes / tensor.row->blocks >= kLogitsSize.of(logits_bytes))
      tensor.role = kLogits;
  }
}

}  // namespace

TensorRole role_of(Kind kind, bool is_counted) {
  switch (kind) {
    case Kind::kParameters:
      return is_counted ? kWeight : kGathered;
    case Kind::kGradients:
      return kGradient;
    case Kind::kOptimizer:
      return is_counted ? kState : kStepTemporary;
    case Kind::kActivations:
      return kActivation;
    case Kind::kInputs:
      return kInput;
    case Kind::kKvCache:
      return kKvCache;
    default:
      return kOther;
  }
}

Kind kind_of(const Tensor& tensor) {
  if (tensor.role == kGradient || tensor.role == kBucket) return Kind::kGradients;
  if (tensor.role == kKvCache) return Kind::kKvCache;
  if (tensor.is_activation() || tensor.role == kCast) return Kind::kActivations;
  return tensor.row ? tensor.row->kind : Kind::kOther;
}

void assign_roles(const Trace& trace, Iteration& iteration) {
  RoleFinder finder(trace, iteration);
  finder.by_kind();
  finder.by_library();
  finder.find_casts();
  finder.find_copies();
  finder.find_gradients();
  finder.find_head();
  finder.find_pairwise();
}

bool is_block_for(int64_t block_bytes, int64_t bytes) {
  constexpr int64_t kSmallestBlock = 512;
  return block_bytes >= bytes &&
         block_bytes - bytes <= (bytes > kLargestSlack ? kLargestSlack : kSmallestBlock - 1);
}

// GPT-2 has its own.
bool is_linear(const trace::Module& module) {
  return module.type.find("Linear") != std::string::npos || module.type == "Conv1D";
}

}  // namespace gpumemtrace::analyzer
