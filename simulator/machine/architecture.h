// What follows from a card's compute capability. The command includes this too, to say which cards would hold
// a job.
#pragma once

#include "simulator/common/sizes.h"

namespace simulator {

// PyTorch chooses kernels, and the sizes of their scratch memory, by these.
struct Architecture {
  int major, minor;
  int threads, blocks, shared_kib;  // the most of each multiprocessor

  constexpr int capability() const { return major * 10 + minor; }
};

inline constexpr Architecture kArchitectures[] = {
    {7, 0, 2048, 32, 96},  {7, 5, 1024, 16, 64},  {8, 0, 2048, 32, 164},  {8, 6, 1536, 16, 100},
    {8, 9, 1536, 24, 100}, {9, 0, 2048, 32, 228}, {10, 0, 2048, 32, 228}, {12, 0, 1536, 24, 100}};

// Null if it is not simulated.
constexpr const Architecture* find_architecture(int capability) {
  for (const Architecture& known : kArchitectures) {
    if (known.capability() == capability) return &known;
  }
  return nullptr;
}

// For a card that is given by its size alone. It is what a context took on an H100 and an H200.
constexpr size_t kUnnamedCardContext = 530 * kMiB;

// Most of a context is local memory for each thread that the card can hold at once. docs/reference/cards.md
// sets this rule beside real cards.
constexpr size_t context_bytes(const Architecture& architecture, size_t multiprocessors) {
  constexpr size_t kFixed = 25 * kMiB, kForEachThread = 1915;
  return round_up(kFixed + kForEachThread * multiprocessors * architecture.threads, kDevicePage);
}

}  // namespace simulator
