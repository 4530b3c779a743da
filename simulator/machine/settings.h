// The simulated machine, as the GPUMEMTRACE_SIM_* variables describe it.
#pragma once

#include <cstddef>

#include "simulator/machine/architecture.h"

namespace simulator {

constexpr int kMaxDevices = 16;

// How NVML lists processes.
enum class Pids {
  kOwn,
  kHost,         // by other ids, as in a container
  kHidden,       // not at all
  kUnavailable,  // without their bytes, as under WSL
};

struct Settings {
  int devices;
  size_t capacity;      // of each device
  size_t context_cost;  // of each context
  size_t module_cost;   // of each module
  size_t kernel_cost;   // of each function, from its first launch
  size_t hidden_cost;   // of a process, from its first synchronization
  size_t green_cost;    // of each green context
  size_t stream_cost;   // of each stream
  size_t headroom;      // what must be free for a call that names no size
  size_t copy_limit;    // longer copies and fills are skipped
  Pids pids;
  size_t nvml_entry;  // bytes between the processes in NVML's list
  bool is_named;      // or else it is given by its size alone
  char name[64];
  Architecture architecture;
  int multiprocessors;
};

// Read at first use. A bad value ends the process with status 2.
const Settings& settings();

}  // namespace simulator
