// What simulator/python/values/ and the launches of kernels tell each other.
#pragma once
#include <cstdint>

namespace simulator {

// The count that this thread's kernels for nonzero and unique are to find. Negative if it is not known.
int64_t expected_count();

// Every launch is counted as foreign, so the runtime says first when a kernel is PyTorch's own.
void announce_pytorch_launch();
void count_launch();

}  // namespace simulator
