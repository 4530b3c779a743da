#include "analyzer/model/iteration.h"

#include "analyzer/model/tensor_roles.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Stage;
using trace::Trace;

int element_bytes_of(const std::optional<std::string>& dtype) {
  if (!dtype) return 0;
  return dtype->ends_with("64") ? 8 : dtype->ends_with("32") ? 4 : dtype->ends_with("16") ? 2 : 1;
}

const trace::Module* module_of(const Trace& trace, int64_t id) {
  const auto found = std::ranges::lower_bound(trace.modules, id, {}, &trace::Module::id);
  return found != trace.modules.end() && found->id == id ? &*found : nullptr;
}

void find_stages(const Trace& trace, Iteration& iteration) {
  const auto find = [&](Stage stage, int& first, int& end) {
    first = end = iteration.end;
    for (const Tensor& tensor : std::span(iteration.tensors).subspan(iteration.start)) {
      if (trace.site(tensor.row->site).stage != stage) continue;
      first = std::min(first, tensor.born);
      end = tensor.born + 1;
    }
  };
  find(Stage::kBackward, iteration.backward, iteration.backward_end);
  find(Stage::kOptimizer, iteration.step, iteration.step_end);
}

void find_layer_calls(const Trace& trace, Iteration& iteration) {
  const trace::Module* running = nullptr;
  for (Tensor& tensor : iteration.tensors) {
    if (trace.site(tensor.row->site).stage != Stage::kForward || tensor.element_bytes) continue;
    if (tensor.born >= iteration.start && !tensor.row->no_grad) {
      iteration.builds_graph = true;
      iteration.is_evaluation =
          trace.category(trace.site(tensor.row->site).phase) == trace::Category::kEval &&
          !iteration.has_backward();
    }
    const trace::Module* layer = tensor.module ? module_of(trace, tensor.module->layer) : nullptr;
    const bool is_new = std::exchange(running, layer) != layer;
    if (!layer) continue;
    if (is_new || (iteration.calls.back().first < iteration.start && tensor.born >= iteration.start))
      iteration.calls.push_back({layer, tensor.born, tensor.born});
    iteration.calls.back().last = tensor.born;
    tensor.call = static_cast<int>(iteration.calls.size()) - 1;
  }
}

Iteration read_iteration(const Trace& trace, const trace::Iteration& row) {
  const auto key_of = [](const trace::IterationTensor& tensor) {
    return std::tuple(tensor.failure, tensor.device, tensor.iteration);
  };
  const auto rows = std::ranges::equal_range(trace.iteration_tensors,
                                             std::tuple(row.failure, row.device, row.position), {}, key_of);
  const auto moment = [&](int64_t position) {
    return static_cast<int>(std::min(position, std::ssize(rows)));
  };
  Iteration iteration{.start = moment(row.carried), .end = moment(INT_MAX), .row = &row, .input = row.input};
  iteration.tensors.reserve(rows.size());
  for (const trace::IterationTensor& tensor : rows) {
    iteration.tensors.push_back({.bytes = tensor.bytes,
                                 .born = static_cast<int>(iteration.tensors.size()),
                                 .freed = tensor.freed_after ? moment(*tensor.freed_after) : Tensor::kNever,
                                 .element_bytes = element_bytes_of(tensor.dtype),
                                 .is_trainable = tensor.trainable.value_or(false),
                                 .module = module_of(trace, tensor.module),
                                 .row = &tensor});
  }
  find_stages(trace, iteration);
  find_layer_calls(trace, iteration);
  return iteration;
}

}  // namespace

int Iteration::weight_element_bytes() const {
  std::array<int64_t, 9> by_size{};
  for (const Tensor& tensor : tensors)
    by_size[tensor.element_bytes] += tensor.role == TensorRole::kWeight ? tensor.bytes : 0;
  return static_cast<int>(std::ranges::max_element(by_size) - by_size.begin());
}

int64_t peak_of(const Workload& workload) {
  int64_t peak = 0;
  for (const Iteration& iteration : workload) peak = std::max(peak, iteration.peak_bytes());
  return peak;
}

Workload read_iterations(const Trace& trace, int64_t failure, int device) {
  constexpr size_t kMostKept = 8;  // The recorder keeps fewer.
  Workload workload;
  for (const trace::Iteration& row : trace.iterations) {
    if (row.failure != failure || row.device != device || workload.size() == kMostKept) continue;
    assign_roles(trace, workload.emplace_back(read_iteration(trace, row)));
  }
  return workload;
}

Iteration iteration_of(const Breakdown& kinds, int64_t total_bytes) {
  Iteration iteration{.backward = 1, .backward_end = 1, .step = 1, .step_end = 1, .end = 1};
  if (!kinds.is_known()) iteration.tensors.push_back({.bytes = total_bytes});
  for (const trace::KindShare& part : kinds.parts) {
    iteration.tensors.push_back({.role = role_of(part.kind, part.dtype.has_value()),
                                 .bytes = part.bytes,
                                 .element_bytes = element_bytes_of(part.dtype),
                                 .is_trainable = part.trainable.value_or(false)});
  }
  return iteration;
}

std::optional<int64_t> batch_size_of(const Facts& facts, const Iteration& iteration) {
  const int64_t size = iteration.input.batch_size,
                beams = iteration.builds_graph ? 1 : facts.number("sequences_per_prompt").value_or(1);
  if (!size || facts.text("sequence_first")) return std::nullopt;
  return beams > 1 && size % beams == 0 ? size / beams : size;
}

bool has_mixed_precision(const Facts& facts) {
  return facts.text("autocast") || facts.text("precision").value_or("").ends_with("compute");
}

}  // namespace gpumemtrace::analyzer
