// Reads tensors, storages and autograd nodes, which hide most of what they hold from the collector. It uses
// the getters of PyTorch's C types, which no subclass can override.
#pragma once
#include <optional>

#include "preload/holders/objects.h"

namespace gpumemtrace::holders {

// Another thread has run, so every borrowed pointer is stale.
struct GilWasLost : std::exception {};

enum class Kind : uint8_t { kPlain, kTensor, kStorage, kAutogradNode, kCheckpoint };

struct Saved {
  Reference object;
  bool is_packed;  // It is what a hook has returned, or the hook that unpacks that.
};

class Torch {
 public:
  // `names` is TORCH_NAMES of python/agent/holders/torch_names.py.
  explicit Torch(Object* names) : names_(names) {}

  Kind kind_of(Object* object) {
    const auto known = kinds_.find(type_of(object));
    return known != kinds_.end() ? known->second : classify(type_of(object));
  }
  bool is_module(Object* object) const { return is_instance(object, module_type_); }
  bool is_optimizer(Object* object) const { return is_instance(object, optimizer_type_); }

  // A tensor on the host that has neither a graph nor a gradient.
  bool is_host_data(Object* tensor) const;
  // Where the storage of a tensor, or a storage, begins. It is 0 if there is no memory.
  uint64_t address_of(Object* object);
  // How much of its block a tensor or a storage shows, if that can be told.
  std::optional<int64_t> visible_bytes(Object* object);
  // C++ then keeps the Python object too.
  bool is_shared_with_cpp(Object* tensor) const;
  // Whether that shows in the Python object's count. An older PyTorch revives the object in place of that.
  bool counts_cpp_reference() const { return counts_cpp_reference_ != nullptr; }
  // Likewise for a built-in node of autograd, whose object C++ did not keep before.
  bool counts_node_reference() const { return counts_node_reference_ != nullptr; }

  // Whether this PyTorch gives the next two. Each count has one for the Python object.
  bool shows_use_counts() const { return use_count_ && storage_of_ && storage_use_count_; }
  int64_t use_count(Object* tensor) const { return number(use_count_, tensor); }
  struct StorageUse {
    int64_t storage, owners;
    auto operator<=>(const StorageUse&) const = default;
  };
  StorageUse storage_use(Object* tensor) const;

  Reference gradient_of(Object* tensor) const;
  Reference base_of(Object* tensor) const { return read(base_, tensor); }
  Reference grad_fn_of(Object* tensor) const;
  std::vector<Reference> sparse_parts_of(Object* tensor) const;
  // Each attribute that can hold hooks, with its value.
  std::vector<std::pair<std::string_view, Reference>> hooks_of(Object* tensor) const;

  // The nodes before an autograd node, and the leaf whose gradient it accumulates.
  std::vector<Reference> inputs_of(Object* node);
  bool saves_tensors(Object* node) { return !getters_for(node).saved.empty(); }
  // Its tensors, or what a hook has packed them into. No backward pass may be running it.
  std::vector<Saved> saved_by(Object* node);
  // Likewise, the inputs that a non-reentrant checkpoint keeps outside any node.
  std::vector<Saved> saved_by_checkpoint(Object* checkpoint) const;

 private:
  struct NodeGetters {
    const Getter *next_functions, *variable;
    std::vector<const Getter*> saved{};
  };
  Kind classify(Object* type);
  const NodeGetters& getters_for(Object* node);
  void add_saved(Object* saved, std::vector<Saved>& out) const;
  uint64_t storage_address(Object* storage) const;
  // Even the size of such a tensor may be answered by Python code.
  bool dispatches_to_python(Object* tensor) const { return is_true(python_dispatch_, tensor); }

  Object* name(const char* key) const;
  // `accessor` is an attribute's descriptor, or a function. Null gives null.
  static Reference read(Object* accessor, Object* object);
  static bool is_true(Object* accessor, Object* object);
  static int64_t number(Object* accessor, Object* object);

  Object* names_;
  Object *tensor_type_ = name("Tensor"), *storage_type_ = name("Storage"), *module_type_ = name("Module"),
         *optimizer_type_ = name("Optimizer"), *is_cuda_ = name("is_cuda"),
         *requires_grad_ = name("requires_grad"), *is_leaf_ = name("is_leaf"),
         *retains_grad_ = name("retains_grad"), *grad_ = name("grad"), *grad_fn_ = name("grad_fn"),
         *base_ = name("_base"), *layout_ = name("layout"), *python_dispatch_ = name("_python_dispatch"),
         *numel_ = name("numel"), *element_size_ = name("element_size"), *detach_ = name("detach"),
         *use_count_ = name("_use_count"), *untyped_storage_ = name("untyped_storage"),
         *data_address_ = name("data_address"), *storage_device_ = name("storage_device"),
         *storage_address_ = name("storage_address"), *storage_bytes_ = name("storage_bytes"),
         *saved_type_ = name("SavedTensor"), *saved_data_ = name("saved_data"),
         *unpack_hook_ = name("unpack_hook"), *sparse_parts_ = name("sparse_parts"), *hooks_ = name("hooks"),
         *storage_of_ = name("storage_of"), *storage_use_count_ = name("storage_use_count"),
         *counts_cpp_reference_ = name("counts_cpp_reference"),
         *counts_node_reference_ = name("counts_node_reference");
  AddressMap<Object*, Kind> kinds_;
  AddressMap<Object*, NodeGetters> node_getters_;
};

}  // namespace gpumemtrace::holders
