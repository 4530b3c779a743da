// What a device's tensors were at one moment: the largest groups of like ones, and the activations by how
// they would shrink.
#pragma once
#include <map>

#include "analyzer/model/iteration.h"
#include "analyzer/model/lines.h"

namespace gpumemtrace::analyzer {

struct TensorGroup {
  Line line{};  // for what backward made, that of the forward pass
  std::optional<trace::Kind> kind{};
  std::optional<TensorRole> role{};
  std::optional<std::string> module{};
  std::vector<std::string>
      operations{};  // functions, classes of modules and autograd nodes; the earliest first
  bool is_of_backward = false;
  int64_t element_bytes = 0;  // of logits, where it is known
};

struct ActivationBytes {
  int64_t layers = 0, head = 0, casts = 0, gathered = 0, other = 0;
  std::string layer_type{};
};

struct Composition {
  std::vector<TensorGroup> groups{};  // the largest first
  std::optional<ActivationBytes> activations{};
  std::optional<int64_t> kv_bytes_per_token{};
  std::map<trace::Kind, int64_t> kinds{};  // by the tensors' roles
};

Composition composition_at(const trace::Trace& trace, const Iteration& iteration, int moment);
// Where the trace has no iteration, a group is a site.
Composition composition_of(const trace::Trace& trace, std::vector<Share> shares);

// Roles know more than the recorder did of what it took for activations or other tensors.
void correct_kinds(Breakdown& kinds, const Composition& composition);

// Of most of its layers. Empty if it has none.
std::string layer_type_of(const Iteration& iteration);

}  // namespace gpumemtrace::analyzer
