// The stream-ordered pools in use. No call tells when one shrinks, so they are asked. Any thread may use it.
#pragma once
#include <map>
#include <mutex>
#include <utility>

#include "preload/system/driver_queries.h"

namespace gpumemtrace::monitor {

class Pools {
 public:
  struct Noted {
    int64_t reserved_bytes = 0;  // by all the device's pools
    bool has_grown = false;
  };

  // After an allocation from `pool`, which is 0 if it is not known.
  Noted note(int device, uint64_t pool) {
    const auto bytes = pool ? driver::pool_reserved_bytes(pool) : std::nullopt;
    const std::lock_guard lock(mutex_);
    Noted noted;
    if (bytes) noted.has_grown = std::exchange(reserved_[device][pool], *bytes) < *bytes;
    for (const auto& [other, reserved] : reserved_[device]) noted.reserved_bytes += reserved;
    return noted;
  }

  // Before it is destroyed. The lock keeps that from happening during a question.
  void forget(uint64_t pool) {
    const std::lock_guard lock(mutex_);
    for (auto& [device, pools] : reserved_) pools.erase(pool);
  }

  std::map<uint64_t, int64_t> ask(int device) {
    const std::lock_guard lock(mutex_);
    for (auto& [pool, bytes] : reserved_[device]) bytes = driver::pool_reserved_bytes(pool).value_or(bytes);
    return reserved_[device];
  }

 private:
  std::mutex mutex_;
  std::map<int, std::map<uint64_t, int64_t>> reserved_;
};

}  // namespace gpumemtrace::monitor
