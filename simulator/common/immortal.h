#pragma once

namespace simulator {

// The library's one object of this type. It is made at first use, because every shell of a run loads the
// stand-ins, and never destroyed, because PyTorch frees memory from exit handlers.
template <class T>
T& immortal() {
  static T* const object = new T;
  return *object;
}

}  // namespace simulator
