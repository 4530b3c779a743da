#include "preload/aggregate/node_owners.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

// An event has only the low bits of a number, so it stands for the nearest one that ends in them.
static int64_t nearest_node(int64_t known, const trace::Event& tensor) {
  constexpr int kOtherBits = 64 - trace::kNodeNumberBits;
  return known + (static_cast<int64_t>((node_number(tensor) - known) << kOtherBits) >> kOtherBits);
}

void NodeOwners::note_change(const trace::Event& tensor) {
  constexpr size_t kMostStarts = 1 << 16;
  last_module_ = tensor.module;
  Starts& starts = tensor.in_backward ? recomputed_ : forward_;
  const bool is_over = std::exchange(tensor.in_backward ? is_recomputing_over_ : is_forward_over_, false);
  if (std::exchange(thread_, uint32_t{tensor.thread}) != tensor.thread || is_over) {
    starts.clear();
    recomputed_.clear();
  }
  if (starts.size() == kMostStarts) starts.erase(starts.begin(), starts.begin() + kMostStarts / 2);
  starts.push_back({nearest_node(starts.empty() ? 0 : starts.back().node, tensor), tensor.module});
}

const void* NodeOwners::owner_of(const trace::Event& tensor) {
  constexpr int64_t kNodesOfLastModule = 16;
  if (tensor.thread != thread_ || !node_number(tensor)) return nullptr;
  is_forward_over_ = is_recomputing_over_ = true;
  last_module_ = nullptr;
  for (const Starts* starts : {&recomputed_, &forward_}) {
    if (starts->empty()) continue;
    const int64_t node = nearest_node(starts->back().node, tensor);
    if (starts == &recomputed_ && node > starts->back().node + kNodesOfLastModule) continue;
    const auto next = std::ranges::upper_bound(*starts, node, {}, &Start::node);
    if (next != starts->begin()) return (next - 1)->module;
  }
  return nullptr;
}

}  // namespace gpumemtrace::aggregate
