#pragma once

#include "simulator/machine/activity.h"

namespace simulator {

// One lock guards all of the driver's state. It is recursive because driver functions call each other.
class DriverLock {
 public:
  DriverLock();
  DriverLock(const DriverLock&) = delete;
  ~DriverLock();
};

// Tells CUPTI as soon as this thread no longer holds the lock, because CUPTI may call its client.
void report(const Activity& activity);

}  // namespace simulator
