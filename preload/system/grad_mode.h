// Whether PyTorch records gradients on the calling thread.
#pragma once
#include <atomic>

#include "preload/system/loader.h"

namespace gpumemtrace::grad_mode {

constexpr const char* kIsEnabled = "_ZN3c108GradMode10is_enabledEv";
inline constinit std::atomic<bool (*)()> is_enabled{nullptr};

// `torch` is the loader's handle. False if it does not tell; gradients then pass for on.
inline bool bind(void* torch) {
  bool (*function)() = nullptr;
  if (!loader::bind(function, torch, kIsEnabled)) return false;
  is_enabled = function;
  return true;
}

inline bool is_off() {
  const auto function = is_enabled.load(std::memory_order_acquire);
  return function && !function();
}

}  // namespace gpumemtrace::grad_mode
