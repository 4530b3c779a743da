// Whether PyTorch records gradients on the calling thread.
//
// Its own function for that makes three calls through tables, which cost more than queueing an event. So the
// flag is read where it lies.
#pragma once
#include <cstdint>

#include "preload/system/hot_path.h"

namespace gpumemtrace {

class GradMode {
 public:
  static constexpr const char* kIsEnabled = "_ZN3c108GradMode10is_enabledEv";

  // `torch` is the loader's handle. False if it does not tell; gradients then pass for on.
  static bool bind(void* torch);

  bool is_off() { return byte_ ? (*byte_ & bit_) == 0 : ask_and_locate(); }

 private:
  RARE bool ask_and_locate();

  const uint8_t* byte_ = nullptr;
  uint8_t bit_ = 0;
};

}  // namespace gpumemtrace
