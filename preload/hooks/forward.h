// Finds the function that a call would have reached without us.
//
// RTLD_NEXT is not enough: Python loads its extensions locally, where it does not look, and one process can
// hold two CUDA runtimes. So the answer is the caller's, and is remembered for each calling module.
#pragma once
#include <array>
#include <atomic>
#include <cstdint>

#include "preload/system/hot_path.h"
#include "preload/system/loader.h"

namespace gpumemtrace::hooks {

// Null if the caller could not have found `symbol`.
void* find_original(const char* symbol, const void* caller) noexcept;

// After a late start: the module has been calling `original`, and goes on doing so, whatever a search would
// find now. False if there is no memory.
bool keep_original(const std::string& symbol, const loader::Module& module, void* original) noexcept;

class alignas(64) Forward {
 public:
  explicit constexpr Forward(const char* symbol) : symbol_(symbol) {}

  template <class Function>
  Function* from(const void* caller) noexcept {
    const Route* route = first_[1].serves(caller) ? &first_[1] : &first_[0];
    return reinterpret_cast<Function*>(route->serves(caller) ? route->original.load() : find(caller));
  }

 private:
  // Whoever sets `original` owns it, and sets `size` last.
  struct Route {
    std::atomic<void*> original{nullptr};
    std::atomic<uintptr_t> begin{0}, size{0};

    bool serves(const void* caller) const {
      const uintptr_t bytes = size;
      return reinterpret_cast<uintptr_t>(caller) - begin < bytes;
    }
    bool take(const loader::Module& module, void* function);
  };
  struct LaterRoute : Route {
    const LaterRoute* next = nullptr;
  };
  RARE void* find(const void* caller) noexcept;
  void add_route(const loader::Module& module, void* original);

  std::array<Route, 2> first_{};  // few functions have more callers, and these share a cache line
  std::atomic<const LaterRoute*> later_{nullptr};
  const char* symbol_;
};

}  // namespace gpumemtrace::hooks
