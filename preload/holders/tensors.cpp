#include "preload/holders/tensors.h"

#include "preload/cpython/gil.h"

namespace gpumemtrace::holders {
namespace {

void keep(Reference reference, std::vector<Reference>& out) {
  if (reference) out.push_back(std::move(reference));
}

}  // namespace

Object* Torch::name(const char* key) const {
  Object* found = item_of(names_, key);
  return found == python.none ? nullptr : found;
}

Reference Torch::read(Object* accessor, Object* object) {
  if (!accessor || !object) return nullptr;
  const uint64_t switches = cpython::gil_switches();
  Object* type = type_of(accessor);
  const auto get = slot<Object* (*)(Object*, Object*, Object*)>(type, kTypeDescriptorGet);
  Reference result =
      result_of(slot<void*>(type, kTypeDescriptorSet) ? get(accessor, object, type_of(object))
                                                      : python.call_with(accessor, object, nullptr));
  if (cpython::gil_switches() != switches) throw GilWasLost();
  return result;
}

bool Torch::is_true(Object* accessor, Object* object) {
  const Reference result = read(accessor, object);
  return result && result.get() != python.false_object;
}

int64_t Torch::number(Object* accessor, Object* object) {
  return positive_integer(read(accessor, object).get());
}

Kind Torch::classify(Object* type) {
  // The types of autograd's built-in nodes share no base class.
  return kinds_[type] = python.is_subtype(type, tensor_type_)      ? Kind::kTensor
                        : python.is_subtype(type, storage_type_)   ? Kind::kStorage
                        : find_getter(type, "next_functions")      ? Kind::kAutogradNode
                        : name_of_type(type) == "_CheckpointFrame" ? Kind::kCheckpoint
                                                                   : Kind::kPlain;
}

bool Torch::is_host_data(Object* tensor) const {
  return !dispatches_to_python(tensor) && !is_true(is_cuda_, tensor) && !is_true(requires_grad_, tensor);
}

uint64_t Torch::storage_address(Object* storage) const {
  const Reference device = read(storage_device_, storage);
  const Reference type = device ? result_of(python.attribute(device.get(), "type")) : nullptr;
  // A fake tensor's storage warns when it is asked for its address.
  const bool is_real = text_of(type.get()) == "cuda" || text_of(type.get()) == "cpu";
  return is_real ? number(storage_address_, storage) : 0;
}

uint64_t Torch::address_of(Object* object) {
  if (kind_of(object) == Kind::kStorage) return storage_address(object);
  return data_address_ ? number(data_address_, object)
                       : storage_address(read(untyped_storage_, object).get());
}

std::optional<int64_t> Torch::visible_bytes(Object* object) {
  if (kind_of(object) == Kind::kStorage) return number(storage_bytes_, object);
  if (dispatches_to_python(object)) return std::nullopt;
  return number(numel_, object) * number(element_size_, object);
}

bool Torch::is_shared_with_cpp(Object* tensor) const { return !use_count_ || number(use_count_, tensor) > 1; }

Torch::StorageUse Torch::storage_use(Object* tensor) const {
  const Reference storage = read(storage_of_, tensor);
  const int64_t address = positive_integer(storage.get());
  return {address, address ? number(storage_use_count_, storage.get()) : 0};
}

// A view rebuilds its node under a lock, whose owner may be waiting for the GIL. So one that autograd tracks
// is never asked for its node, nor whether it is a leaf. Its base leads to the same graph.
Reference Torch::grad_fn_of(Object* tensor) const {
  const Reference base = base_of(tensor);
  return read(grad_fn_, is_true(requires_grad_, base.get()) ? base.get() : tensor);
}

Reference Torch::gradient_of(Object* tensor) const {
  const bool is_leaf = !is_true(requires_grad_, base_of(tensor).get()) && is_true(is_leaf_, tensor);
  // Asking any other tensor prints a warning.
  return is_leaf || is_true(retains_grad_, tensor) ? read(grad_, tensor) : nullptr;
}

std::vector<Reference> Torch::sparse_parts_of(Object* tensor) const {
  std::vector<Reference> parts;
  const Reference layout = dispatches_to_python(tensor) ? nullptr : read(layout_, tensor);
  for_each_item(sparse_parts_, [&](Object* sparse_layout, Object* accessors) {
    if (sparse_layout != layout.get()) return;
    for (Object* accessor : items_of(accessors)) keep(read(accessor, read(detach_, tensor).get()), parts);
  });
  return parts;
}

std::vector<std::pair<std::string_view, Reference>> Torch::hooks_of(Object* tensor) const {
  std::vector<std::pair<std::string_view, Reference>> hooks;
  for_each_item(hooks_, [&](Object* key, Object* accessor) {
    hooks.emplace_back(text_of(key), read(accessor, tensor));
  });
  return hooks;
}

const Torch::NodeGetters& Torch::getters_for(Object* node) {
  Object* type = type_of(node);
  if (const auto known = node_getters_.find(type); known != node_getters_.end()) return known->second;
  NodeGetters getters{find_getter(type, "next_functions"), find_getter(type, "variable")};
  const Getter* of_custom_function = find_getter(type, "saved_tensors");
  for (const Getter* getter : getters_of(type)) {
    const std::string_view name = getter->name;
    if (!name.starts_with("_raw_saved_")) continue;
    // An older PyTorch shows a saved tensor only by unpacking it. A hook that this calls is refused.
    const Getter* chosen = unpack_hook_ ? getter
                           : of_custom_function
                               ? of_custom_function
                               : find_getter(type, name.substr(std::string_view("_raw").size()));
    if (chosen) getters.saved.push_back(chosen);
  }
  return node_getters_[type] = std::move(getters);
}

std::vector<Reference> Torch::inputs_of(Object* node) {
  const NodeGetters& getters = getters_for(node);
  std::vector<Reference> inputs;
  const Reference edges = getters.next_functions->of(node);
  for (Object* edge : items_of(edges.get())) {
    if (!items_of(edge).empty()) keep(borrowed(items_of(edge).front()), inputs);
  }
  if (edges && getters.variable) keep(getters.variable->of(node), inputs);
  return inputs;
}

void Torch::add_saved(Object* saved, std::vector<Saved>& out) const {
  if (!saved || saved == python.none) return;
  if (unpack_hook_) {
    Reference hook = read(unpack_hook_, saved);
    out.push_back({read(saved_data_, saved), hook != nullptr});
    out.push_back({std::move(hook), true});
  } else {
    // An unpacked output points back at its node, which would look like a cycle.
    out.push_back({dispatches_to_python(saved) ? borrowed(saved) : read(detach_, saved), false});
  }
}

std::vector<Saved> Torch::saved_by(Object* node) {
  std::vector<Saved> found;
  for (const Getter* getter : getters_for(node).saved) {
    const Reference saved = getter->of(node);
    if (!is(saved.get(), kIsTuple)) add_saved(saved.get(), found);
    for (Object* item : items_of(saved.get())) add_saved(item, found);
  }
  return found;
}

// No other SavedTensor is opened: one that a node's getter has returned points into the node, which may be
// gone.
std::vector<Saved> Torch::saved_by_checkpoint(Object* checkpoint) const {
  std::vector<Saved> found;
  Object* arguments = item_of(attributes_of(checkpoint), "saved_args");
  if (!is(arguments, kIsList)) return found;
  all_referents(arguments, [&](Object* argument) {
    if (type_of(argument) == saved_type_) add_saved(argument, found);
    return true;
  });
  return found;
}

}  // namespace gpumemtrace::holders
