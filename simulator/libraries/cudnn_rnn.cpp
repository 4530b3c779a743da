// cuDNN's recurrent layers. The layout of the weights and the sizes of the scratch memory follow what
// cuDNN 9.19 answered on an H100.
#include <cudnn_adv.h>

#include <algorithm>
#include <numeric>

#include "simulator/common/api.h"
#include "simulator/common/driver_route.h"
#include "simulator/common/log.h"
#include "simulator/common/sizes.h"
#include "simulator/libraries/cudnn_tensor.h"

using namespace simulator;

namespace {

// All but the gates are in vectors of the hidden size.
struct Cell {
  size_t gates;
  size_t states;               // that one step hands to the next
  size_t saved;                // of each token, for the backward pass
  size_t scratch;              // of each sequence
  size_t persistent_backward;  // of each token, where the weights stay in registers
};
constexpr Cell kPlainCell{1, 1, 1, 1, 10}, kLstmCell{4, 2, 5, 6, 13}, kGruCell{3, 1, 6, 3, 15};

constexpr size_t kScratchOfLayer = 8 * kMiB;
constexpr size_t kStepsAtOnce = 256;
constexpr size_t kRandomStateOfMultiprocessor = 48 * kKiB;

}  // namespace

struct cudnnDropoutStruct {
  bool drops = false;
};

struct cudnnRNNDataStruct {
  size_t steps = 0, batch = 0, tokens = 0;
};

struct cudnnRNNStruct {
  Cell cell = kPlainCell;
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  size_t inputs = 0, hidden = 0, outputs = 0, layers = 0, directions = 1;
  bool is_persistent = false, is_padded = false, drops = false;

  size_t element_bytes() const { return type == CUDNN_DATA_DOUBLE ? 8 : type == CUDNN_DATA_FLOAT ? 4 : 2; }
  bool projects() const { return outputs != hidden; }

  // cuDNN counts each direction of a layer as a "pseudo-layer". These sizes are in elements.
  size_t pseudo_layers() const { return layers * directions; }
  size_t inputs_of(size_t pseudo_layer) const {
    return pseudo_layer < directions ? inputs : directions * outputs;
  }

  size_t matrices_before(size_t pseudo_layer) const {
    size_t count = 0;
    for (size_t earlier = 0; earlier < pseudo_layer; ++earlier)
      count += hidden * (cell.gates * (inputs_of(earlier) + outputs) + (projects() ? outputs : 0));
    return count;
  }

  // The biases come after all the matrices.
  size_t before_biases_of(size_t pseudo_layer) const {
    return matrices_before(pseudo_layers()) + pseudo_layer * 2 * cell.gates * hidden;
  }
  size_t weights() const { return before_biases_of(pseudo_layers()); }

  // Padded input and output are copied into a packed form.
  size_t copies_of_token() const { return is_padded ? inputs + directions * outputs : 0; }

  size_t forward_scratch(const cudnnRNNDataStruct& data) const {
    const size_t common = data.tokens * (copies_of_token() + (projects() ? directions * hidden : 0));
    if (is_persistent)
      return common + data.tokens * hidden * (directions > 1 ? 6 * cell.gates + 4 : 5 * cell.gates);
    if (directions > 1) return common + data.tokens * hidden * directions * (cell.gates + 2);
    const size_t at_once = std::min(data.tokens, kStepsAtOnce * data.batch);
    return common + hidden * (at_once * cell.gates + (drops ? data.tokens : 0));
  }

  size_t backward_scratch(const cudnnRNNDataStruct& data) const {
    const size_t gradient = directions * directions * std::max(inputs, hidden);
    size_t vectors = 0;
    if (is_persistent) {
      vectors = cell.persistent_backward + (directions > 1 ? 2 : 0) + (layers > 1 ? directions : 0);
    } else if (directions > 1) {
      vectors = layers > 1 ? 4 : 2;
    } else if (layers == 1) {
      vectors = 1;
    }
    return data.tokens * (2 * copies_of_token() + gradient + vectors * hidden);
  }

  size_t workspace_bytes(const cudnnRNNDataStruct& data, bool trains) const {
    const size_t of_tokens = std::max(forward_scratch(data), trains ? backward_scratch(data) : 0);
    const size_t vectors = cell.scratch + (directions > 1 ? 2 : 0) + (is_padded ? 2 * cell.states : 0);
    const size_t of_sequences = pseudo_layers() * data.batch * vectors * hidden;
    return (weights() + of_tokens + of_sequences) * element_bytes() + pseudo_layers() * kScratchOfLayer;
  }

  size_t reserve_bytes(const cudnnRNNDataStruct& data) const {
    const size_t of_layer = cell.saved * hidden + (projects() ? hidden + outputs : 0);
    const size_t of_token = directions * (layers * of_layer + (layers - 1) * hidden);
    const size_t mask_bits =
        drops ? (layers - 1) * data.steps * data.batch * directions * directions * outputs : 0;
    return data.tokens * of_token * element_bytes() + mask_bits / 8 + 256;
  }
};

namespace {

// A part of the weights, which is absent if it has no rows.
struct Part {
  size_t offset = 0, rows = 0, columns = 0;
};

// First come the gates' matrices for the input, then those for the state, and then the projection.
Part matrix_of(const cudnnRNNStruct& rnn, size_t pseudo_layer, size_t index) {
  const size_t start = rnn.matrices_before(pseudo_layer), inputs = rnn.inputs_of(pseudo_layer);
  const size_t gates = rnn.cell.gates;
  if (index < gates) return {start + index * rnn.hidden * inputs, rnn.hidden, inputs};
  const size_t offset = start + rnn.hidden * (gates * inputs + (index - gates) * rnn.outputs);
  if (index < 2 * gates) return {offset, rnn.hidden, rnn.outputs};
  return rnn.projects() ? Part{offset, rnn.outputs, rnn.hidden} : Part{};
}

Part bias_of(const cudnnRNNStruct& rnn, size_t pseudo_layer, size_t index) {
  if (index >= 2 * rnn.cell.gates) return {};
  return {rnn.before_biases_of(pseudo_layer) + index * rnn.hidden, rnn.hidden, 1};
}

void describe(const cudnnRNNStruct& rnn, const void* weights, const Part& part,
              cudnnTensorDescriptor_t tensor, void** address) {
  const auto rows = static_cast<int>(part.rows), columns = static_cast<int>(part.columns);
  const uintptr_t start = reinterpret_cast<uintptr_t>(weights) + part.offset * rnn.element_bytes();
  if (tensor && rows) *tensor = {rnn.type, {1, rows, columns}, {rows * columns, columns, 1}};
  if (tensor && !rows) *tensor = {};
  set_if_given(address, rows ? reinterpret_cast<void*>(start) : nullptr);
}

}  // namespace

cudnnStatus_t cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t* out) { return succeed_with_new(out); }
cudnnStatus_t cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t dropout) {
  return succeed_deleting(dropout);
}
cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* out) { return succeed_with_new(out); }
cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t rnn) { return succeed_deleting(rnn); }
cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t* out) { return succeed_with_new(out); }
cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t data) { return succeed_deleting(data); }

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t /*handle*/, size_t* out) {
  int multiprocessors = 0;
  DRIVER(cuDeviceGetAttribute)(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
  return succeed_with(out, multiprocessors * kRandomStateOfMultiprocessor);
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropout, cudnnHandle_t /*handle*/,
                                        float share, void* /*states*/, size_t /*bytes*/,
                                        unsigned long long /*seed*/) {
  return succeed_with(&dropout->drops, share > 0);
}
ALIAS(cudnnRestoreDropoutDescriptor, cudnnSetDropoutDescriptor);

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t algorithm,
                                       cudnnRNNMode_t mode, cudnnRNNBiasMode_t biases,
                                       cudnnDirectionMode_t direction, cudnnRNNInputMode_t input_mode,
                                       cudnnDataType_t type, cudnnDataType_t /*precision*/,
                                       cudnnMathType_t /*math*/, int32_t inputs, int32_t hidden,
                                       int32_t outputs, int32_t layers, cudnnDropoutDescriptor_t dropout,
                                       uint32_t flags) {
  if (std::min({inputs, hidden, outputs, layers}) < 1) return CUDNN_STATUS_BAD_PARAM;
  // PyTorch asks for no other.
  if (biases != CUDNN_RNN_DOUBLE_BIAS || input_mode != CUDNN_LINEAR_INPUT) {
    simulator_log("unimplemented", "cudnnSetRNNDescriptor_v8 (without two biases or an input matrix)");
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  *rnn = {.cell = mode == CUDNN_LSTM  ? kLstmCell
                  : mode == CUDNN_GRU ? kGruCell
                                      : kPlainCell,
          .type = type,
          .inputs = static_cast<size_t>(inputs),
          .hidden = static_cast<size_t>(hidden),
          .outputs = static_cast<size_t>(outputs),
          .layers = static_cast<size_t>(layers),
          .directions = direction == CUDNN_BIDIRECTIONAL ? 2U : 1U,
          .is_persistent = algorithm != CUDNN_RNN_ALGO_STANDARD && type != CUDNN_DATA_BFLOAT16,
          .is_padded = (flags & CUDNN_RNN_PADDED_IO_ENABLED) != 0,
          .drops = dropout && dropout->drops};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t /*type*/,
                                        cudnnRNNDataLayout_t /*layout*/, int steps, int batch, int /*width*/,
                                        const int lengths[], void* /*padding*/) {
  if (steps < 1 || batch < 1 || !lengths) return CUDNN_STATUS_BAD_PARAM;
  *data = {static_cast<size_t>(steps), static_cast<size_t>(batch),
           std::accumulate(lengths, lengths + batch, size_t{0})};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn, size_t* out) {
  return succeed_with(out, rnn->weights() * rnn->element_bytes());
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn,
                                      int32_t pseudo_layer, size_t /*bytes*/, const void* weights,
                                      int32_t index, cudnnTensorDescriptor_t matrix, void** matrix_address,
                                      cudnnTensorDescriptor_t bias, void** bias_address) {
  if (static_cast<size_t>(pseudo_layer) >= rnn->pseudo_layers() ||
      static_cast<size_t>(index) > 2 * rnn->cell.gates)
    return CUDNN_STATUS_BAD_PARAM;
  describe(*rnn, weights, matrix_of(*rnn, pseudo_layer, index), matrix, matrix_address);
  describe(*rnn, weights, bias_of(*rnn, pseudo_layer, index), bias, bias_address);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t /*handle*/, cudnnRNNDescriptor_t rnn,
                                        cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t data,
                                        size_t* workspace, size_t* reserve) {
  const bool trains = mode == CUDNN_FWD_MODE_TRAINING;
  set_if_given(workspace, rnn->workspace_bytes(*data, trains));
  return succeed_with(reserve, trains ? rnn->reserve_bytes(*data) : 0);
}
