// Tells which module's forward pass made a node of the autograd graph. PyTorch numbers a thread's nodes in
// order, so each module has the numbers from its start to that of the next.
#pragma once
#include <vector>

#include "trace/event.h"

namespace gpumemtrace::aggregate {

class NodeOwners {
 public:
  // Of a tensor's allocation: the module that is running, or else the one that made the node.
  const void* module_of(const trace::Event& tensor) {
    if (tensor.in_node) return owner_of(tensor);
    if (tensor.module != last_module_ && !tensor.no_grad) [[unlikely]]
      note_change(tensor);
    return tensor.module;
  }

 private:
  struct Start {
    int64_t node;
    const void* module;
  };
  using Starts = std::vector<Start>;

  [[gnu::noinline]] void note_change(const trace::Event& tensor);
  [[gnu::noinline]] const void* owner_of(const trace::Event& tensor);

  // Checkpointing runs modules again on the autograd thread, which has numbers of its own.
  Starts forward_, recomputed_;
  const void* last_module_ = nullptr;
  uint32_t thread_ = 0;
  bool is_forward_over_ = false, is_recomputing_over_ = false;
};

}  // namespace gpumemtrace::aggregate
