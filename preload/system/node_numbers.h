// PyTorch numbers the nodes of the autograd graph as a thread makes them.
#pragma once
#include <atomic>
#include <cstdint>
#include <typeinfo>

#include "preload/system/loader.h"

namespace gpumemtrace::node_numbers {

inline constinit std::atomic<uint64_t (*)()> peek{nullptr};

// Without the function, what backward allocates has no module.
inline void bind(void* torch) {
  if (uint64_t (*function)() = nullptr; loader::bind(function, torch, "_ZN2at15sequence_number4peekEv"))
    peek = function;
}

// From 1, so that 0 is none.
inline uint64_t next() {
  const auto function = peek.load(std::memory_order_relaxed);
  return function ? function() + 1 : 0;
}

// It is the first member of torch::autograd::Node, whose base has a weak pointer to the node or, in later
// versions, its reference counts. A leaf's node has the greatest number, and so gets 0.
inline uint64_t of(const void* node) {
  const auto* words = static_cast<const uint64_t*>(node);
  return words[words[1] == reinterpret_cast<uint64_t>(node) ? 3 : 2] + 1;
}

// Null for a class that was compiled without.
inline const std::type_info* type_of(const void* node) {
  return (*static_cast<const std::type_info* const* const*>(node))[-1];
}

}  // namespace gpumemtrace::node_numbers
