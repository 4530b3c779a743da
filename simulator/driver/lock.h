#pragma once

#include <mutex>

#include "simulator/common/immortal.h"

namespace simulator {

// One lock guards all of the driver's state. It is recursive because driver functions call each other.
class DriverLock {
  std::lock_guard<std::recursive_mutex> guard_{immortal<std::recursive_mutex>()};
};

}  // namespace simulator
