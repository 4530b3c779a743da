#include "preload/stacks/stack_tree.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gpumemtrace::stacks {

using trace::StackId;

StackId StackTree::find(StackId parent, const RawFrame& raw) {
  const std::lock_guard lock(mutex_);
  const auto found = shortcuts_.find({parent, raw});
  return found == shortcuts_.end() ? trace::kNoStack : found->second;
}

StackId StackTree::add(StackId parent, const RawFrame& raw, NamedFrame named) {
  const std::lock_guard lock(mutex_);
  trace::Frame& frame = named.frame;
  const auto [frame_entry, is_new_frame] =
      frame_ids_.try_emplace({frame.line.value_or(frame.module_offset.value_or(0)), frame.file,
                              frame.function.value_or(frame.build_id.value_or(""))},
                             std::ssize(frame_ids_) + 1);
  const int64_t frame_id = frame.id = frame_entry->second;
  if (is_new_frame) new_frames_.push_back(std::move(frame));

  const auto [node_entry, is_new_node] =
      node_ids_.try_emplace({parent, frame_id, named.spot}, node_ids_.size() + 1);
  if (is_new_node) new_stacks_.push_back({node_entry->second, parent, frame_id});

  // Shortcuts of dead code objects pile up, and any can be made again.
  if (shortcuts_.size() >= node_ids_.size() * 2 + 4096) shortcuts_.clear();
  shortcuts_[{parent, raw}] = node_entry->second;
  if (node_ids_.size() >= kMaxNodes) close();
  return node_entry->second;
}

void StackTree::take_new(std::vector<trace::Frame>& frames, std::vector<trace::Stack>& stacks) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(std::exchange(new_frames_, {}), std::back_inserter(frames));
  stacks = std::exchange(new_stacks_, {});
}

}  // namespace gpumemtrace::stacks
