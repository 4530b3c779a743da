#include "preload/aggregate/visits.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

void Visits::add_stacks(const std::vector<trace::Stack>& stacks) {
  for (const trace::Stack& stack : stacks) {
    nodes_.push_back({static_cast<uint32_t>(stack.frame)});
    parents_.push_back(static_cast<trace::StackId>(stack.parent));
  }
  arrivals_.resize(nodes_.size());
}

void Visits::record(uint32_t thread, trace::StackId stack) {
  Place& last = last_places_[thread % last_places_.size()];
  trace::StackId left = last.thread == thread ? last.stack : trace::kNoStack;
  last = {thread, stack};
  ++arrivals_[stack];
  // Climbs to the common ancestor, which was never left: the larger id cannot be it.
  while (stack != left) {
    if (stack > left) {
      stack = parents_[stack];
    } else {
      left = parents_[left];
    }
  }
  --arrivals_[stack];
}

void Visits::take_changes(bool exact, std::vector<trace::Stack>& out) {
  for (size_t id = nodes_.size() - 1; id > 0; --id) {
    nodes_[id].visits += arrivals_[id];
    arrivals_[parents_[id]] += std::exchange(arrivals_[id], 0);
  }
  const auto is_due = [&](const Node& node) {
    return node.visits - node.written_visits > (exact ? 0 : node.written_visits / 64);
  };
  out.reserve(out.size() + std::count_if(nodes_.begin() + 1, nodes_.end(), is_due));
  for (int64_t id = 1; id < std::ssize(nodes_); ++id) {
    Node& node = nodes_[id];
    if (!is_due(node)) continue;
    node.written_visits = node.visits;
    out.push_back({id, parents_[id], node.frame, node.visits});
  }
}

}  // namespace gpumemtrace::aggregate
