// How the driver and the runtime tell CUPTI what they do, without depending on it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace simulator {

struct MemoryActivity {
  enum class Operation { kAllocation, kRelease };
  enum class Kind { kDevice, kManaged, kPinned };

  Operation operation;
  Kind kind;
  uint64_t address;
  size_t bytes;
  int device;  // a CUDA ordinal
  bool from_pool;
};

struct Dim3 {
  unsigned x, y, z;
};

struct KernelActivity {
  const char* name;
  Dim3 grid, block;
  int device;
};

// Called on the thread that did the work, with none of the driver's locks held.
struct ActivityObserver {
  void (*on_memory)(const MemoryActivity&);
  void (*on_kernel)(const KernelActivity&);
};

void set_activity_observer(const ActivityObserver* observer);
const ActivityObserver* activity_observer();  // null until CUPTI is used

}  // namespace simulator
