// The graph captures that are under way. A forbidden call spoils them.
#pragma once

#include <cuda.h>

#include <map>
#include <thread>

#include "simulator/driver/context.h"

namespace simulator {

struct Capture {
  CUstreamCaptureMode mode;
  CUcontext context = current_context();
  std::thread::id thread = std::this_thread::get_id();
  CUgraph graph = nullptr;
  bool is_valid = true;
};

// By number. The caller holds the driver's lock.
std::map<uint64_t, Capture>& open_captures();

// Each fails if its kind of call is forbidden just now, and then invalidates the captures that forbid it.
// An allocation or a wait is, unless the modes of the thread and the capture allow it.
CUresult check_unsafe_call();
CUresult check_no_capture_in_context();
// For a stream or an event, which last took part in `capture`.
CUresult check_wait_for_capture(uint64_t capture);

}  // namespace simulator
