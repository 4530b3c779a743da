#include "simulator/driver/capture.h"

#include <utility>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/driver/lock.h"

using namespace simulator;

namespace {

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

template <class Rule>
CUresult invalidate_captures(Rule forbids) {
  const DriverLock lock;
  CUresult status = CUDA_SUCCESS;
  for (auto& [id, capture] : open_captures()) {
    if (!forbids(id, capture)) continue;
    capture.is_valid = false;
    status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return status;
}

}  // namespace

std::map<uint64_t, Capture>& simulator::open_captures() { return immortal<std::map<uint64_t, Capture>>(); }

CUresult simulator::check_unsafe_call() {
  if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  return invalidate_captures([](uint64_t, const Capture& capture) {
    if (capture.thread == std::this_thread::get_id()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
}

CUresult simulator::check_no_capture_in_context() {
  return invalidate_captures(
      [](uint64_t, const Capture& capture) { return capture.context == current_context(); });
}

CUresult simulator::check_wait_for_capture(uint64_t capture) {
  const CUresult status = invalidate_captures([&](uint64_t id, const Capture&) { return id == capture; });
  return status ? status : check_unsafe_call();
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}
