// Which code each context has used. Every launch asks, so nothing here takes a lock.
#pragma once
#include <array>
#include <atomic>
#include <cstdint>

namespace gpumemtrace::hooks {

class UsedCode {
 public:
  // A use that is not new, told without asking the driver for the context. So it is never true once there is
  // any sign of a second.
  bool is_routine(const char* api, uint64_t code) const {
    const uint64_t key = key_of(api, code);
    return recent_[place_of(key) % kRecent].load(std::memory_order_relaxed) == key;
  }

  // Notes the use. When the table is full, nothing is new.
  bool is_new(const char* api, uint64_t code, uint64_t context) {
    const uint64_t key = key_of(api, code);
    if (context) note_recent(key, context);
    return insert((key * kMix + context) * kMix + ended_contexts_);
  }

  void add_context(uint64_t context) {
    uint64_t only = only_context_;
    if (!only && only_context_.compare_exchange_strong(only, context)) return;
    if (only != context) expect_several_contexts();
  }

  void expect_several_contexts() {
    if (only_context_ != kSeveral && only_context_.exchange(kSeveral) != kSeveral) forget_recent();
  }

  // Its handles, and the context's own, can mean something else from now on.
  void end_context() {
    ++ended_contexts_;
    forget_recent();
  }

 private:
  static constexpr int kBits = 16, kMostProbes = 16, kRecent = 2048;
  static constexpr uint64_t kMix = 0x100000001b3, kSeveral = UINT64_MAX;

  static uint64_t key_of(const char* api, uint64_t code) {
    return code * kMix + reinterpret_cast<uint64_t>(api);
  }
  static uint64_t place_of(uint64_t key) { return key * 0x9e3779b97f4a7c15 >> (64 - kBits); }

  bool insert(uint64_t key) {
    for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
      std::atomic<uint64_t>& slot = seen_[(place_of(key) + probe) % seen_.size()];
      uint64_t known = slot.load(std::memory_order_relaxed);
      if (!known && slot.compare_exchange_strong(known, key)) return true;
      if (known == key) return false;
    }
    return false;
  }

  void note_recent(uint64_t key, uint64_t context) {
    if (only_context_ != context) return expect_several_contexts();
    std::atomic<uint64_t>& latest = recent_[place_of(key) % kRecent];
    latest = key;
    if (only_context_ != context) latest = 0;  // another came meanwhile
  }

  void forget_recent() {
    for (std::atomic<uint64_t>& latest : recent_) latest = 0;
  }

  std::atomic<uint64_t> only_context_{0}, ended_contexts_{0};
  // In the large table each kernel has a page of its own, which a step's other work evicts.
  std::array<std::atomic<uint64_t>, kRecent> recent_{};
  std::array<std::atomic<uint64_t>, 1 << kBits> seen_{};
};

inline constinit UsedCode used_code;

}  // namespace gpumemtrace::hooks
