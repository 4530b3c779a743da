// What this process has asked for and not given back, in the layers of a trace. Tests hold a recording
// against it. The ledger differs: it has what the devices were charged, with rounding, reserves and contexts.
#pragma once

#include <cstddef>

namespace simulator {

enum class Layer { kNone, kDriver, kPinned, kImported };

// The device is a CUDA ordinal. Pinned memory belongs to none, so there it is ignored.
void add_holding(Layer layer, int device, size_t bytes);
void remove_holding(Layer layer, int device, size_t bytes);

}  // namespace simulator

// The layer is "driver", "pinned" or "imported". Zero for any other, and for a device that does not exist.
extern "C" size_t gpumemtrace_simulator_held_bytes(const char* layer, int device);
