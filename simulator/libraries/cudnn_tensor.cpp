#include "simulator/libraries/cudnn_tensor.h"

#include <cudnn_ops.h>

#include <algorithm>

#include "simulator/common/api.h"

using namespace simulator;

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* out) { return succeed_with_new(out); }
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return succeed_deleting(tensor);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int rank,
                                         const int sizes[], const int strides[]) {
  if (rank < 0) return CUDNN_STATUS_BAD_PARAM;
  *tensor = {type, {sizes, sizes + rank}, {strides, strides + rank}};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int room, cudnnDataType_t* type,
                                         int* rank, int sizes[], int strides[]) {
  const int count = std::min(room, static_cast<int>(tensor->sizes.size()));
  if (sizes) std::copy_n(tensor->sizes.begin(), count, sizes);
  if (strides) std::copy_n(tensor->strides.begin(), count, strides);
  set_if_given(type, tensor->type);
  return succeed_with(rank, tensor->sizes.size());
}
