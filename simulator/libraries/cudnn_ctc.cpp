// cuDNN's CTC loss. Its workspace follows what cuDNN 9.19 answered on an H100.
#include <cudnn_adv.h>

#include <algorithm>

#include "simulator/common/api.h"
#include "simulator/libraries/cudnn_tensor.h"

using namespace simulator;

struct cudnnCTCLossStruct {
  int longest_label = 0;
};

namespace {

// It holds the probabilities, and the forward and backward variables of a label with a blank around each
// symbol.
cudnnStatus_t tell_workspace(const cudnnTensorStruct& scores, size_t longest_label, size_t* out) {
  if (scores.sizes.size() != 3) return CUDNN_STATUS_BAD_PARAM;
  const size_t steps = scores.sizes[0], batch = scores.sizes[1], classes = scores.sizes[2];
  const size_t positions = 2 * longest_label + 1;
  return succeed_with(out, batch * (steps * (classes + 2 * positions) + positions + 2) * sizeof(float));
}

}  // namespace

cudnnStatus_t cudnnCreateCTCLossDescriptor(cudnnCTCLossDescriptor_t* out) { return succeed_with_new(out); }
cudnnStatus_t cudnnDestroyCTCLossDescriptor(cudnnCTCLossDescriptor_t loss) { return succeed_deleting(loss); }

cudnnStatus_t cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t loss, cudnnDataType_t /*type*/,
                                           cudnnLossNormalizationMode_t /*normalization*/,
                                           cudnnCTCGradMode_t /*gradients*/, int longest_label) {
  return succeed_with(&loss->longest_label, longest_label);
}
ALIAS(cudnnSetCTCLossDescriptor_v8, cudnnSetCTCLossDescriptor_v9);

// The lengths are on the host.
cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t scores,
                                           cudnnTensorDescriptor_t /*gradients*/, const int* /*labels*/,
                                           const int* label_lengths, const int* /*input_lengths*/,
                                           cudnnCTCLossAlgo_t /*algorithm*/,
                                           cudnnCTCLossDescriptor_t /*loss*/, size_t* out) {
  if (scores->sizes.size() != 3 || scores->sizes[1] < 1) return CUDNN_STATUS_BAD_PARAM;
  return tell_workspace(*scores, *std::max_element(label_lengths, label_lengths + scores->sizes[1]), out);
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t /*handle*/, cudnnCTCLossAlgo_t /*algorithm*/,
                                              cudnnCTCLossDescriptor_t loss, cudnnTensorDescriptor_t scores,
                                              cudnnTensorDescriptor_t /*gradients*/, size_t* out) {
  return tell_workspace(*scores, loss->longest_label, out);
}
