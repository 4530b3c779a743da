// Finds out who refers to whom, from given starts to the tensors on the wanted blocks. It names nothing.
//
// Most of a large heap is data that leads to no tensor. That is looked through once, and not stored.
#pragma once
#include <deque>

#include "preload/holders/deadline.h"
#include "preload/holders/holder.h"
#include "preload/holders/marks.h"
#include "preload/holders/running_graphs.h"

namespace gpumemtrace::holders {

// How one object holds another. The collector sees only the first. The last is a reference from C++ to the
// Python object itself, and not to the tensor that it stands for.
enum class Via : uint8_t { kReference, kGradient, kBase, kCpp, kPacked };

// The objects that lead to some blocks.
struct Subgraph {
  struct Edge {
    uint32_t node;
    Via via;
  };
  struct Node {
    Object* object;
    Kind kind;
    const Block* block = nullptr;  // that this tensor or storage lies on
    std::vector<Edge> children{}, parents{};

    // Those of its parents that its Python object counts. However many owners a tensor has in C++, they have
    // one reference between them.
    int64_t counted_parents() const;
  };
  std::vector<Node> nodes;
  AddressMap<Object*, uint32_t> index;
};

class HeapGraph {
 public:
  HeapGraph(const Request& request, Torch& torch, Deadline deadline);

  // References to it are not followed: it is a start of its own, or must stay out of sight.
  void fence(Object* object) { marks_.set(object, Marks::kIgnored); }
  bool is_fenced(Object* object) { return marks_.of(object) == Marks::kIgnored; }

  void add_start(Object* object);
  void add_fenced_start(Object* object) { store(object, true); }
  // Follows the starts, but postpones autograd graphs and what looks like a data set.
  void explore();
  // Follows those too, while any block is missing.
  void explore_postponed();
  // Classes are not followed, so that their variables go by their own names. These are new since the last
  // call.
  std::vector<Object*> take_classes() { return std::exchange(classes_, {}); }
  bool has_new_classes() const { return !classes_.empty(); }

  // Lists the objects that no start has led to, among which there may be classes to take.
  void list_unreached();
  // Then follows the rest of them.
  void explore_unreached();
  // In place of all the above: follows these to the end, and takes all that it meets for unreached.
  void explore_only(std::vector<Object*> starts);

  bool is_missing(const Block& block) const { return !is_reached_[&block - blocks_.data()]; }
  bool misses_any() const { return missing_ > 0; }
  // False if a backward pass has kept some node's tensors from being read.
  bool has_read_all_graphs() const { return has_read_all_graphs_; }
  // The references that this graph has on each unreached object.
  AddressMap<Object*, int64_t> own_references() const;

  // What leads from the starts to the blocks, and what else leads to the missing ones. Both throw OutOfTime.
  Subgraph reached_part(Deadline& deadline);
  Subgraph unreached_part(Deadline& deadline);

 private:
  static constexpr uint32_t kNone = (1 << 29) - 1;
  struct Node {
    Object* object;
    uint32_t last_referrer = kNone;
  };
  struct Referrer {
    uint32_t node;
    uint32_t previous : 29, via : 3;
  };

  bool can_ignore(Object* object, int depth);
  bool is_bulky(Object* object) const;
  uint32_t store(Object* object, bool may_recur);
  void link(uint32_t parent, Object* child, Via via);
  void link(uint32_t parent, Reference child, Via via);
  void link(uint32_t parent, std::vector<Saved> children);
  void expand(uint32_t node);
  void expand_tensor(uint32_t node);
  void expand_autograd_node(uint32_t node);
  uint64_t note_block(uint32_t node);
  template <class Visit>
  void for_each_referrer(uint32_t node, Visit visit) const;
  template <class IsWanted>
  Subgraph part(bool is_reached, Deadline& deadline, IsWanted is_wanted);

  std::span<const Block> blocks_;
  bool wants_host_memory_;
  int backward_passes_;
  std::optional<RunningGraphs> running_graphs_;  // found when the first node is met
  Torch& torch_;
  Deadline deadline_;
  AddressMap<uint64_t, uint32_t> block_at_;
  std::vector<bool> is_reached_;
  size_t missing_;  // that are not optional

  Marks marks_;
  std::deque<Node> nodes_;
  std::deque<Referrer> referrers_;
  AddressMap<Object*, uint32_t> index_;  // of the objects that may be met again
  uint32_t next_to_expand_ = 0, first_unreached_ = kNone;
  std::vector<uint32_t> postponed_containers_, postponed_tensors_;
  std::vector<std::pair<uint32_t, uint32_t>> nodes_on_blocks_;
  std::vector<Object*> classes_, unreached_;
  bool has_read_all_graphs_ = true;
  // What getters have returned. Were one freed, its address and its marks would go to the next.
  std::vector<Reference> kept_;
  size_t kept_when_reached_ = 0;
};

}  // namespace gpumemtrace::holders
