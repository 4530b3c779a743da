// Tells what each tensor of an iteration is, from its kind, its module's weights, its size and when it was
// made.
#pragma once
#include "analyzer/model/iteration.h"

namespace gpumemtrace::analyzer {

// As far as the kind tells. `is_counted` if an inventory met the tensor.
TensorRole role_of(trace::Kind kind, bool is_counted);
trace::Kind kind_of(const Tensor& tensor);

void assign_roles(const trace::Trace& trace, Iteration& iteration);

// Whether a block is what PyTorch's allocator would hand out for so many bytes.
bool is_block_for(int64_t block_bytes, int64_t bytes);

bool is_linear(const trace::Module& module);

}  // namespace gpumemtrace::analyzer
