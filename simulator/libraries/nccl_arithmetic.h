// NCCL's types of element, and its reductions of them.
#pragma once

#include <string>
#include <vector>

namespace simulator {

// ncclRedOp_t
enum Operator { kSum, kProduct, kMaximum, kMinimum, kAverage, kOperatorCount };

// Of a ncclDataType_t. Zero if there is no such type.
size_t element_size(int type);
constexpr bool is_whole(int type) { return type <= 5; }  // ncclUint64

// Element by element. Each of the pieces, which are equally long, stands for `copies` ranks.
std::string reduce(const std::vector<std::string>& pieces, int copies, int type, Operator how);

}  // namespace simulator
