#include "analyzer/model/composition.h"

#include <cmath>
#include <map>

#include "analyzer/model/tensor_roles.h"
#include "analyzer/model/thresholds.h"

namespace gpumemtrace::analyzer {
namespace {

using enum TensorRole;
using trace::Trace;
using Members = std::vector<const Tensor*>;

constexpr size_t kMostGroups = 24, kMostOperations = 3;

// A module's `forward` says less than its class.
std::optional<std::string> operation_of(const Trace& trace, const trace::Site& site,
                                        const trace::Module* module) {
  auto function = site.stack ? trace.frame(trace.stack(site.stack).frame).function : std::nullopt;
  if (function && !function->starts_with('<') && !function->starts_with("__") && *function != "forward" &&
      *function != "_conv_forward")
    return function;
  return module ? std::optional(module->type) : std::nullopt;
}

// Where the module that made a node allocated in the forward pass.
const trace::Site& forward_site_of(const Trace& trace, const Iteration& iteration, const Tensor& tensor) {
  const auto is_forward = [&](const Tensor& other) {
    return other.module == tensor.module && other.born < iteration.backward && other.is_activation();
  };
  const auto found = tensor.row->node && tensor.module ? std::ranges::find_if(iteration.tensors, is_forward)
                                                       : iteration.tensors.end();
  return trace.site((found == iteration.tensors.end() ? tensor : *found).row->site);
}

TensorGroup describe_group(const Trace& trace, const Iteration& iteration, const Members& members) {
  const Tensor& first = *members.front();
  const trace::Module* module = first.role == kLogits ? iteration.head : first.module;
  TensorGroup group{
      .kind = kind_of(first), .role = first.role, .is_of_backward = first.row->node.has_value()};
  if (module) group.module = module->name;
  Share share{&forward_site_of(trace, iteration, first), 0, 0};
  for (const Tensor* tensor : members) {
    share.bytes += tensor->bytes;
    share.blocks += tensor->row->blocks;
    const auto operation = tensor->row->node
                               ? tensor->row->node
                               : operation_of(trace, trace.site(tensor->row->site), tensor->module);
    if (operation && group.operations.size() < kMostOperations &&
        !std::ranges::count(group.operations, *operation))
      group.operations.push_back(*operation);
  }
  for (Line& line : lines_of(trace, {share})) group.line = std::move(line);
  const double logits =
      first.role == kLogits && module && iteration.input.has_tokens
          ? static_cast<double>(iteration.input.elements) * static_cast<double>(module->weight_rows)
          : 0;
  for (const int64_t width : {2, 4}) {
    if (std::abs(static_cast<double>(share.bytes) / static_cast<double>(share.blocks * width) - logits) <
        logits / 16)
      group.element_bytes = width;
  }
  return group;
}

}  // namespace

Composition composition_at(const Trace& trace, const Iteration& iteration, int moment) {
  std::map<std::tuple<TensorRole, trace::Kind, std::string_view, int64_t, long>, std::pair<int64_t, Members>>
      alike;
  std::map<trace::Kind, int64_t> kinds;
  ActivationBytes activations{.layer_type = layer_type_of(iteration)};
  for (const Tensor& tensor : iteration.tensors) {
    if (tensor.born > moment || tensor.freed < moment || !tensor.bytes) continue;
    const bool has_module = tensor.module && tensor.role != kLogits;
    // The allocator's rounding does not part them.
    const long size = std::lround(
        4 * std::log2(static_cast<double>(tensor.bytes) / static_cast<double>(tensor.row->blocks)));
    auto& [bytes, members] =
        alike[{tensor.role, kind_of(tensor), has_module ? std::string_view(tensor.module->name) : "",
               has_module || tensor.role == kLogits ? 0 : tensor.row->site, size}];
    bytes += tensor.bytes;
    members.push_back(&tensor);
    kinds[kind_of(tensor)] += tensor.bytes;
    if (tensor.role == kInLayer) activations.layers += tensor.bytes;
    if (tensor.role == kInHead || tensor.role == kLogits) activations.head += tensor.bytes;
    if (tensor.role == kCast) activations.casts += tensor.bytes;
    if (tensor.role == kGathered) activations.gathered += tensor.bytes;
    if (tensor.role == kActivation || (tensor.role == kInput && kind_of(tensor) == trace::Kind::kActivations))
      activations.other += tensor.bytes;
  }
  std::multimap<int64_t, const Members*, std::greater<>> by_size;
  for (const auto& [key, group] : alike) by_size.emplace(group.first, &group.second);
  Composition composition{
      .activations = activations,
      .kv_bytes_per_token = Facts(trace, iteration.row->failure).number("kv_bytes_per_token"),
      .kinds = std::move(kinds)};
  for (const auto& [bytes, members] : by_size) {
    if (composition.groups.size() < kMostGroups)
      composition.groups.push_back(describe_group(trace, iteration, *members));
  }
  return composition;
}

Composition composition_of(const Trace& trace, std::vector<Share> shares) {
  std::erase_if(shares, [](const Share& share) { return share.bytes <= 0 || share.blocks <= 0; });
  std::ranges::stable_sort(shares, std::greater(), &Share::bytes);
  Composition composition{.kv_bytes_per_token = Facts(trace, trace::kNoFailure).number("kv_bytes_per_token")};
  for (const Share& share : std::span(shares).first(std::min(shares.size(), kMostGroups))) {
    for (Line& line : lines_of(trace, {share})) {
      TensorGroup& group = composition.groups.emplace_back(TensorGroup{std::move(line)});
      if (const auto operation = operation_of(trace, *share.site, nullptr)) group.operations = {*operation};
    }
  }
  return composition;
}

void correct_kinds(Breakdown& kinds, const Composition& composition) {
  using enum trace::Kind;
  const int64_t least = kLeastCorrection.of(kinds.total_bytes());
  const auto excess_of = [&](trace::Kind kind) {
    return kinds.bytes(kind) - (composition.kinds.contains(kind) ? composition.kinds.at(kind) : 0);
  };
  for (const auto& [from, to] : {std::pair(kOther, kKvCache),
                                 {kActivations, kKvCache},
                                 {kOther, kGradients},
                                 {kActivations, kGradients},
                                 {kOther, kActivations}}) {
    int64_t left = std::min(excess_of(from), -excess_of(to));
    if (left <= least) continue;
    const trace::KindShare moved{.kind = to, .bytes = left};
    for (trace::KindShare& part : kinds.parts) {
      const int64_t taken = part.kind == from ? std::min(left, part.bytes) : 0;
      part.bytes -= taken;
      left -= taken;
    }
    kinds.parts.push_back(moved);
  }
  std::erase_if(kinds.parts, [](const trace::KindShare& part) { return part.bytes == 0; });
  std::ranges::stable_sort(kinds.parts, std::greater(), &trace::KindShare::bytes);
}

std::string layer_type_of(const Iteration& iteration) {
  std::map<std::string_view, int> counts;
  for (const LayerCall& call : iteration.calls) ++counts[call.layer->type];
  return counts.empty() ? "" : std::string(std::ranges::max_element(counts, {}, [](const auto& entry) {
                                             return entry.second;
                                           })->first);
}

}  // namespace gpumemtrace::analyzer
