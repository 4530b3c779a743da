#include "preload/system/grad_mode.h"

#include <atomic>
#include <bit>

#include "preload/system/loader.h"

namespace gpumemtrace {
namespace {

// A bit of the thread's c10::AutogradState, if `bit` is set.
struct GradFlag {
  const uint8_t* (*state)() = nullptr;
  size_t offset = 0;
  uint8_t bit = 0;
};

constinit GradFlag grad_flag;  // set before `is_grad_enabled`
constinit std::atomic<bool (*)()> is_grad_enabled{nullptr};

// The layout changes between versions, so the flag is found by turning it off and on.
GradFlag find_grad_flag(void* torch, bool was_enabled) {
  constexpr size_t kFarthest = 64;
  GradFlag flag;
  void (*set_enabled)(bool) = nullptr;
  if (!loader::bind(flag.state, torch, "_ZN3c1013AutogradState13get_tls_stateEv") ||
      !loader::bind(set_enabled, torch, "_ZN3c108GradMode11set_enabledEb"))
    return {};
  const auto byte_when = [&](bool is_enabled) {
    set_enabled(is_enabled);
    return flag.state()[flag.offset];
  };
  while (flag.offset < kFarthest && byte_when(true) == byte_when(false)) ++flag.offset;
  if (flag.offset < kFarthest) {
    const uint8_t on = byte_when(true), changed = on ^ byte_when(false);
    if (std::has_single_bit(changed)) flag.bit = changed & on;
  }
  set_enabled(was_enabled);
  return flag;
}

}  // namespace

bool GradMode::bind(void* torch) {
  bool (*is_enabled)() = nullptr;
  if (!loader::bind(is_enabled, torch, kIsEnabled)) return false;
  grad_flag = find_grad_flag(torch, is_enabled());
  is_grad_enabled = is_enabled;
  return true;
}

bool GradMode::ask_and_locate() {
  const auto is_enabled = is_grad_enabled.load();
  if (!is_enabled) return false;
  if (grad_flag.bit) {
    bit_ = grad_flag.bit;
    byte_ = grad_flag.state() + grad_flag.offset;
  }
  return !is_enabled();
}

}  // namespace gpumemtrace
