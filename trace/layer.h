// The layers of memory. A byte is counted once in each layer that it belongs to.
#pragma once
#include "trace/named.h"

namespace gpumemtrace::trace {

enum class Layer : uint8_t { kTensor, kReserved, kDriver, kPinned, kProcess, kImported, kResident };
constexpr auto names_of(Layer) {
  return names("tensor", "reserved", "driver", "pinned", "process", "imported", "resident");
}

// What kind of memory the driver gave.
enum class Backing : uint8_t { kPlain, kManaged, kPool, kArray, kGraph, kImported, kContext, kCode };
constexpr auto names_of(Backing) {
  return names("plain", "managed", "pool", "array", "graph", "imported", "context", "code");
}

// Managed memory is on the device only where it is in use, and imported memory is its exporter's.
constexpr bool is_in_nvml(Backing backing) {
  return backing != Backing::kManaged && backing != Backing::kImported;
}

// Pinned and resident memory are the host's, so they are kept under this device number.
constexpr int kHost = -1;

}  // namespace gpumemtrace::trace
