// What a cuDNN tensor descriptor holds.
#pragma once

#include <cudnn_graph.h>

#include <vector>

struct cudnnTensorStruct {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  std::vector<int> sizes, strides;
};
