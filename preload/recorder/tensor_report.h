// What PyTorch's allocator tells of a block that it hands out or takes back.
#pragma once
#include <cstdlib>

#include "trace/event.h"

namespace gpumemtrace::recorder {

struct TensorReport {
  uint64_t address;
  int64_t change, reserved_bytes, time_ns;
  int8_t device;

  bool is_allocation() const { return change > 0; }
  trace::Event event(bool at_teardown) const {
    return {.action = is_allocation() ? trace::Action::kAllocate : trace::Action::kFree,
            .device = device,
            .at_teardown = at_teardown,
            .time_ns = time_ns,
            .address = address,
            .bytes = std::abs(change),
            .detail = static_cast<uint64_t>(reserved_bytes)};
  }
};

}  // namespace gpumemtrace::recorder
