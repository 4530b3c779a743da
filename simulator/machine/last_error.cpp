#include "simulator/machine/last_error.h"

namespace simulator {

int& last_runtime_error() {
  thread_local int error = 0;
  return error;
}

}  // namespace simulator
