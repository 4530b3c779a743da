// Finds the function that a call would have reached without us.
//
// RTLD_NEXT is not enough: Python loads its extensions locally, where it does not look, and one process can
// hold two CUDA runtimes. So the answer is the caller's, and is remembered for each calling module.
#pragma once
#include <atomic>
#include <cstdint>

#include "preload/system/loader.h"

namespace gpumemtrace::hooks {

// Null if the caller could not have found `symbol`.
void* find_original(const char* symbol, const void* caller) noexcept;

// After a late start: the module has been calling `original`, and goes on doing so, whatever a search would
// find now. False if there is no memory.
bool keep_original(const std::string& symbol, const loader::Module& module, void* original) noexcept;

class Forward {
 public:
  explicit constexpr Forward(const char* symbol) : symbol_(symbol) {}

  template <class Function>
  Function* from(const void* caller) noexcept {
    for (const Route* route = routes_.load(std::memory_order_acquire); route; route = route->next) {
      if (reinterpret_cast<uintptr_t>(caller) - route->begin < route->size) {
        return reinterpret_cast<Function*>(route->original);
      }
    }
    return reinterpret_cast<Function*>(add_route(caller));
  }

 private:
  struct Route {
    uintptr_t begin, size;
    void* original;
    const Route* next;
  };
  void* add_route(const void* caller) noexcept;

  const char* symbol_;
  std::atomic<const Route*> routes_{nullptr};
};

}  // namespace gpumemtrace::hooks
