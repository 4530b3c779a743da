// Questions to the driver that the job has loaded. None of them creates a context.
#pragma once
#include "trace/rows.h"

namespace gpumemtrace::recorder {

// The device of the calling thread's context.
int current_device();

trace::Device describe_device(int device);

}  // namespace gpumemtrace::recorder
