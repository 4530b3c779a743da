#include "preload/holders/heap_graph.h"

#include <algorithm>

namespace gpumemtrace::holders {
namespace {

constexpr int kDeepestLookAhead = 16;  // which is recursive
// A container with this many items more than there are blocks to find is taken for a data set.
constexpr size_t kBulkyItems = 5000;
// The search ends there as it does at its deadline, so that it cannot use up the host's memory.
constexpr size_t kMostNodes = 1 << 24, kMostUnreachedObjects = 1 << 19;
constexpr size_t kNearbyObjects = 20'000, kNearbyObjectsForEachBlock = 8, kMostOtherReferrers = 64;

}  // namespace

int64_t Subgraph::Node::counted_parents() const {
  return std::ranges::count_if(parents, [&](Edge edge) {
    return kind == Kind::kPlain || edge.via == Via::kReference || edge.via == Via::kPacked;
  });
}

HeapGraph::HeapGraph(const Request& request, Torch& torch, Deadline deadline)
    : blocks_(request.blocks),
      wants_host_memory_(std::ranges::any_of(blocks_, &Block::may_be_on_host)),
      backward_passes_(request.backward_passes),
      torch_(torch),
      deadline_(deadline),
      is_reached_(blocks_.size()),
      missing_(std::ranges::count(blocks_, false, &Block::is_optional)) {
  for (uint32_t index = 0; index < blocks_.size(); ++index) block_at_[blocks_[index].address] = index;
}

bool HeapGraph::is_bulky(Object* object) const {
  return is(object, kIsList | kIsTuple | kIsDict) &&
         slot<size_t>(object, kSize) > kBulkyItems + 2 * blocks_.size();
}

// True if it surely leads to no block. Otherwise it must be stored, and so is looked through twice at most.
bool HeapGraph::can_ignore(Object* object, int depth) {
  if (!is(object, kIsCollected)) return true;
  if (const Marks::Mark mark = marks_.of(object)) return mark == Marks::kIgnored;
  deadline_.check();
  if (is(object, kIsType)) {
    if (has_flag(object, kIsHeapType)) classes_.push_back(object);
  } else if (is_tracked(object)) {
    marks_.set(object, Marks::kSeen);
    if (depth == kDeepestLookAhead || is_bulky(object)) return false;
    const Kind kind = torch_.kind_of(object);
    const bool is_data =
        kind == Kind::kPlain || (kind == Kind::kTensor && !wants_host_memory_ && torch_.is_host_data(object));
    if (!is_data || !all_referents(object, [&](Object* child) { return can_ignore(child, depth + 1); }))
      return false;
  }
  fence(object);
  return true;
}

uint32_t HeapGraph::store(Object* object, bool may_recur) {
  const auto node = static_cast<uint32_t>(nodes_.size());
  if (node >= kMostNodes || referrers_.size() >= 4 * kMostNodes) throw OutOfTime();
  if (may_recur) {
    const auto [known, is_new] = index_.try_emplace(object, node);
    if (!is_new) return known->second;
  }
  nodes_.push_back({object});
  return node;
}

void HeapGraph::add_start(Object* object) {
  if (object && !can_ignore(object, 0)) store(object, true);
}

void HeapGraph::link(uint32_t parent, Object* child, Via via) {
  if (can_ignore(child, 0)) return;
  deadline_.check();
  // An object with one reference is met once, unless the collector's list leads to it too. A free-threaded
  // build keeps some of its counts elsewhere.
  const bool may_recur = via != Via::kReference || first_unreached_ != kNone || is_free_threaded() ||
                         reference_count(child) != 1 || torch_.kind_of(child) != Kind::kPlain;
  Node& node = nodes_[store(child, may_recur)];
  referrers_.push_back({parent, node.last_referrer, static_cast<uint32_t>(via)});
  node.last_referrer = referrers_.size() - 1;
}

void HeapGraph::link(uint32_t parent, Reference child, Via via) {
  if (child) link(parent, kept_.emplace_back(std::move(child)).get(), via);
}

void HeapGraph::link(uint32_t parent, std::vector<Saved> children) {
  for (Saved& saved : children)
    link(parent, std::move(saved.object), saved.is_packed ? Via::kPacked : Via::kCpp);
}

void HeapGraph::expand(uint32_t node) {
  Object* object = nodes_[node].object;
  const Kind kind = torch_.kind_of(object);
  // Older versions of PyTorch hide from the collector the attributes of a tensor that C++ holds too.
  Object* unseen_attributes = kind == Kind::kTensor ? attributes_of(object) : nullptr;
  all_referents(object, [&](Object* child) {
    if (child == unseen_attributes) unseen_attributes = nullptr;
    link(node, child, Via::kReference);
    return true;
  });
  if (unseen_attributes) link(node, unseen_attributes, Via::kReference);
  if (kind == Kind::kTensor) expand_tensor(node);
  if (kind == Kind::kStorage) note_block(node);
  if (kind == Kind::kAutogradNode) expand_autograd_node(node);
  if (kind == Kind::kCheckpoint) link(node, torch_.saved_by_checkpoint(object));
}

void HeapGraph::expand_tensor(uint32_t node) {
  Object* tensor = nodes_[node].object;
  if (!note_block(node)) {
    for (Reference& part : torch_.sparse_parts_of(tensor)) link(node, std::move(part), Via::kCpp);
  }
  link(node, torch_.gradient_of(tensor), Via::kGradient);
  postponed_tensors_.push_back(node);
}

void HeapGraph::expand_autograd_node(uint32_t node) {
  Object* object = nodes_[node].object;
  for (Reference& input : torch_.inputs_of(object)) link(node, std::move(input), Via::kCpp);
  if (!running_graphs_) running_graphs_.emplace(backward_passes_, torch_, deadline_);
  if (!running_graphs_->may_have(object)) {
    link(node, torch_.saved_by(object));
  } else if (torch_.saves_tensors(object)) {
    has_read_all_graphs_ = false;
  }
}

uint64_t HeapGraph::note_block(uint32_t node) {
  const uint64_t address = torch_.address_of(nodes_[node].object);
  const auto found = block_at_.find(address);
  if (found == block_at_.end()) return address;
  const uint32_t block = found->second;
  if (node < first_unreached_ && !is_reached_[block]) {
    is_reached_[block] = true;
    missing_ -= !blocks_[block].is_optional;
  }
  if (node < first_unreached_ || !is_reached_[block]) nodes_on_blocks_.emplace_back(node, block);
  return address;
}

void HeapGraph::explore() {
  while (next_to_expand_ < nodes_.size()) {
    const uint32_t node = next_to_expand_++;
    is_bulky(nodes_[node].object) ? postponed_containers_.push_back(node) : expand(node);
  }
}

void HeapGraph::explore_postponed() {
  // Graphs first: they are as a rule the smaller.
  for (explore(); missing_ && !(postponed_tensors_.empty() && postponed_containers_.empty()); explore()) {
    if (postponed_tensors_.empty()) {
      for (const uint32_t node : std::exchange(postponed_containers_, {})) expand(node);
      continue;
    }
    for (const uint32_t node : std::exchange(postponed_tensors_, {})) {
      deadline_.check();
      link(node, torch_.grad_fn_of(nodes_[node].object), Via::kCpp);
      link(node, torch_.base_of(nodes_[node].object), Via::kBase);
    }
  }
}

void HeapGraph::list_unreached() {
  unreached_ = tracked_objects([&](Object* object) {
    deadline_.check();
    return marks_.of(object) == Marks::kUnseen && !(is(object, kIsType) && can_ignore(object, 0));
  });
}

void HeapGraph::explore_unreached() {
  first_unreached_ = nodes_.size();
  kept_when_reached_ = kept_.size();
  for (Object* object : std::exchange(unreached_, {})) {
    if (marks_.of(object) == Marks::kUnseen) add_start(object);
  }
  explore_postponed();
}

void HeapGraph::explore_only(std::vector<Object*> starts) {
  unreached_ = std::move(starts);
  explore_unreached();
}

AddressMap<Object*, int64_t> HeapGraph::own_references() const {
  AddressMap<Object*, int64_t> counts;
  for (const Reference& reference : std::span(kept_).subspan(kept_when_reached_)) ++counts[reference.get()];
  return counts;
}

// The newest first. What is unreached can refer to what is reached, but says nothing of it.
template <class Visit>
void HeapGraph::for_each_referrer(uint32_t node, Visit visit) const {
  for (uint32_t at = nodes_[node].last_referrer; at != kNone; at = referrers_[at].previous) {
    if (node >= first_unreached_ || referrers_[at].node < first_unreached_) visit(referrers_[at]);
  }
}

// Goes up from the blocks, nearest objects first. `is_wanted` gets each referrer, how many of that object's
// came before it, and the size so far.
template <class IsWanted>
Subgraph HeapGraph::part(bool is_reached, Deadline& deadline, IsWanted is_wanted) {
  Subgraph part;
  std::vector<uint32_t> included;
  AddressSet<uint64_t> is_included;
  // An object whose one reference is a frame's can be stored twice. Here the two become one.
  const auto include = [&](uint32_t node) {
    Object* object = nodes_[node].object;
    const auto [known, is_new] = part.index.try_emplace(object, part.nodes.size());
    if (is_new) part.nodes.push_back({object, torch_.kind_of(object)});
    if (is_included.insert(node).second) included.push_back(node);
    return known->second;
  };
  for (const auto& [node, block] : nodes_on_blocks_) {
    if ((node < first_unreached_) == is_reached) part.nodes[include(node)].block = &blocks_[block];
  }
  for (size_t next = 0; next < included.size(); ++next) {
    size_t count = 0;
    for_each_referrer(included[next], [&](Referrer referrer) {
      deadline.check();
      if (is_wanted(referrer, count++, included.size())) include(referrer.node);
    });
  }
  for (const uint32_t node : included) {
    const uint32_t child = part.index.at(nodes_[node].object);
    for_each_referrer(node, [&](Referrer referrer) {
      deadline.check();
      if (!is_included.contains(referrer.node)) return;
      const uint32_t parent = part.index.at(nodes_[referrer.node].object);
      part.nodes[parent].children.push_back({child, static_cast<Via>(referrer.via)});
      part.nodes[child].parents.push_back({parent, static_cast<Via>(referrer.via)});
    });
  }
  return part;
}

// Where objects point back at their owners, all of them lead to the blocks. The first referrer of each is on
// a shortest path. Other ways are worth knowing only near the blocks, and through autograd graphs.
Subgraph HeapGraph::reached_part(Deadline& deadline) {
  const size_t nearby = kNearbyObjects + kNearbyObjectsForEachBlock * nodes_on_blocks_.size();
  return part(true, deadline, [&](Referrer referrer, size_t count, size_t size) {
    return referrer.previous == kNone || static_cast<Via>(referrer.via) != Via::kReference ||
           (count < kMostOtherReferrers && size < nearby);
  });
}

// Reference counts are compared with this, so it must be whole.
Subgraph HeapGraph::unreached_part(Deadline& deadline) {
  return part(false, deadline, [&](Referrer, size_t, size_t size) {
    if (size > kMostUnreachedObjects + kNearbyObjectsForEachBlock * nodes_on_blocks_.size())
      throw OutOfTime();
    return true;
  });
}

}  // namespace gpumemtrace::holders
