// What a ncclComm_t points to.
#pragma once

#include <cuda.h>

#include "simulator/libraries/nccl_transfer.h"

namespace simulator {

struct Communicator {
  Member member;
  int device;
  std::vector<CUdeviceptr> buffers;
  std::vector<std::string> factors{};  // of the operators that ncclRedOpCreatePreMulSum made; empty once free
};

}  // namespace simulator
