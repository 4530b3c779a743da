// The simulated machine, as the GPUMEMTRACE_SIM_* variables describe it.
#pragma once

#include <cstddef>

namespace simulator {

constexpr int kMaxDevices = 16;

struct Settings {
  int devices;
  size_t capacity;      // of each device
  size_t context_cost;  // of each context
  size_t copy_limit;    // longer copies and fills are skipped
};

// Read at first use. A bad value ends the process with status 2.
const Settings& settings();

}  // namespace simulator
