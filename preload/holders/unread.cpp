#include "preload/holders/unread.h"

#include <algorithm>
#include <set>

namespace gpumemtrace::holders {
namespace {

// Those whose holders' paths begin at a dead variable, or may lead through a dead attribute.
std::vector<Block> blocks_behind(const std::vector<DeadVariable>& dead, const std::vector<Holder>& holders,
                                 std::span<const Block> blocks) {
  constexpr std::string_view kAfterName = ".[ ";
  std::set<std::string_view> paths;
  std::vector<std::string_view> attributes;
  for (const DeadVariable& variable : dead) {
    paths.insert(variable.path);
    if (variable.path.starts_with('.')) attributes.push_back(variable.path);
  }
  AddressSet<uint64_t> addresses;
  for (const Holder& holder : holders) {
    const std::string_view path = holder.path;
    size_t end = path.find_first_of(kAfterName);
    if (path.substr(0, end).ends_with("():")) end = path.find_first_of(kAfterName, end + 1);
    const auto is_on_path = [&](std::string_view attribute) {
      return path.find(attribute) != std::string_view::npos;
    };
    if (paths.contains(path.substr(0, end)) || std::ranges::any_of(attributes, is_on_path))
      addresses.insert(holder.address);
  }
  std::vector<Block> behind;
  for (const Block& block : blocks) {
    if (addresses.contains(block.address))
      behind.push_back({block.address, block.bytes, block.may_be_on_host, false});
  }
  return behind;
}

// Whether the object has owners beyond its parents and the `known` references to it.
bool has_other_owners(const Subgraph& graph, const Subgraph::Node& node, int64_t known, Torch& torch) {
  known += node.counted_parents();
  if (node.kind == Kind::kTensor) {
    const int64_t owners = torch.use_count(node.object);
    if (owners > 1 + std::ssize(node.parents) - node.counted_parents()) return true;
    known += owners > 1 && torch.counts_cpp_reference();
  } else if (node.kind == Kind::kStorage) {
    known += torch.counts_cpp_reference();
  } else if (node.kind == Kind::kAutogradNode && has_flag(type_of(node.object), kIsHeapType)) {
    // C++ owns the `ctx` of a custom function. A tensor that alone has the node shows that reference.
    known += std::ranges::none_of(node.parents, [&](Subgraph::Edge edge) {
      return edge.via == Via::kReference && graph.nodes[edge.node].kind == Kind::kTensor;
    });
  } else if (node.kind == Kind::kAutogradNode && torch.counts_node_reference()) {
    known += std::ranges::any_of(node.parents, [](Subgraph::Edge edge) { return edge.via == Via::kCpp; });
  }
  return reference_count(node.object) > known;
}

// Whether each object is one of these, or held by one.
std::vector<bool> held_by(const Subgraph& graph, std::vector<uint32_t> stack, Deadline& deadline) {
  std::vector<bool> is_held(graph.nodes.size());
  while (!stack.empty()) {
    const uint32_t node = stack.back();
    stack.pop_back();
    deadline.check();
    if (is_held[node]) continue;
    is_held[node] = true;
    for (const Subgraph::Edge child : graph.nodes[node].children) stack.push_back(child.node);
  }
  return is_held;
}

std::vector<bool> objects_in_use(const Subgraph& graph, const std::vector<DeadVariable>& dead,
                                 AddressMap<Object*, int64_t> known, Torch& torch, Deadline& deadline) {
  std::vector<uint32_t> starts;
  for (const DeadVariable& variable : dead) {
    ++known[variable.value];
    if (graph.index.contains(variable.value)) starts.push_back(graph.index.at(variable.value));
  }
  const std::vector<bool> is_behind_dead = held_by(graph, std::exchange(starts, {}), deadline);
  for (uint32_t index = 0; index < graph.nodes.size(); ++index) {
    deadline.check();
    const Subgraph::Node& node = graph.nodes[index];
    // A storage's Python object lives for as long as the storage does.
    const bool is_apart = !is_behind_dead[index] && node.kind != Kind::kStorage;
    if (is_apart || has_other_owners(graph, node, known[node.object], torch)) starts.push_back(index);
  }
  return held_by(graph, std::move(starts), deadline);
}

// Whether these tensors and storages are all that own their block.
bool are_only_owners(std::span<Object* const> objects, Torch& torch) {
  std::set<Torch::StorageUse> uses;
  for (Object* object : objects) {
    if (torch.kind_of(object) == Kind::kTensor) uses.insert(torch.storage_use(object));
  }
  return uses.size() == 1 && uses.begin()->owners == std::ssize(objects);
}

}  // namespace

void mark_unread(std::vector<Holder>& holders, const std::vector<DeadVariable>& dead, const Request& request,
                 Torch& torch, Codes& codes, Deadline deadline) {
  const std::vector<Block> blocks = blocks_behind(dead, holders, request.blocks);
  if (blocks.empty()) return;
  Request narrowed = request;
  narrowed.blocks = blocks;
  HeapGraph heap(narrowed, torch, deadline);
  const Roots fences(request.extra_roots, heap, codes);
  std::vector<Object*> starts = tracked_objects([&](Object* object) {
    deadline.check();
    return torch.kind_of(object) != Kind::kPlain;
  });
  for (const DeadVariable& variable : dead) starts.push_back(variable.value);
  heap.explore_only(std::move(starts));

  const Subgraph graph = heap.unreached_part(deadline);
  const std::vector<bool> is_in_use = objects_in_use(graph, dead, heap.own_references(), torch, deadline);
  AddressMap<uint64_t, std::vector<Object*>> objects_on;
  AddressSet<uint64_t> blocks_in_use;
  for (uint32_t index = 0; index < graph.nodes.size(); ++index) {
    const Subgraph::Node& node = graph.nodes[index];
    if (!node.block) continue;
    objects_on[node.block->address].push_back(node.object);
    if (is_in_use[index]) blocks_in_use.insert(node.block->address);
  }
  for (Holder& holder : holders) {
    deadline.check();
    if (!blocks_in_use.contains(holder.address) && are_only_owners(objects_on[holder.address], torch))
      holder.traits = holder.traits | Traits{Trait::kUnread};
  }
}

}  // namespace gpumemtrace::holders
