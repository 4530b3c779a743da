// Streams and events. All work is complete when it is submitted, so what remains is which streams are being
// captured: PyTorch's allocator chooses a graph's private pool by that.
#include "simulator/driver/stream.h"

#include <chrono>

#include "simulator/common/api.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/machine/settings.h"

using namespace simulator;

struct CUstream_st {
  unsigned flags;
  int priority;
  uint64_t capture;   // the last capture that it joined
  CUcontext charged;  // for it, if any
};

struct CUevent_st {
  std::chrono::steady_clock::time_point time;
  uint64_t capture;  // the capture that it was recorded in
};

namespace {

uint64_t last_capture;

// Handles 0, 1 and 2 name the built-in streams.
CUstream_st& state(CUstream stream) {
  static CUstream_st built_in[3];
  const auto number = reinterpret_cast<uintptr_t>(stream);
  return number < 3 ? built_in[number] : *stream;
}

uint64_t capture_of(CUstream stream) {
  const DriverLock lock;
  return open_captures().contains(state(stream).capture) ? state(stream).capture : 0;
}

}  // namespace

CUresult simulator::check_wait_for(CUstream stream) { return check_wait_for_capture(state(stream).capture); }

CUresult simulator::check_capture_is_valid(CUstream stream) {
  if (!state(stream).capture) return CUDA_SUCCESS;
  const DriverLock lock;
  const auto found = open_captures().find(state(stream).capture);
  return found == open_captures().end() || found->second.is_valid ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUgraph simulator::capturing_graph(CUstream stream) {
  const DriverLock lock;
  const auto found = open_captures().find(state(stream).capture);
  return found == open_captures().end() ? nullptr : found->second.graph;
}

CUresult cuStreamCreateWithPriority(CUstream* out, unsigned flags, int priority) {
  if (!out) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult status = check_headroom()) return status;
  const DriverLock lock;
  CUcontext charged = settings().stream_cost ? current_context() : nullptr;
  if (charged && !charge_context(charged, settings().stream_cost)) return CUDA_ERROR_OUT_OF_MEMORY;
  *out = new CUstream_st{flags, priority, 0, charged};
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* out, unsigned flags) { return cuStreamCreateWithPriority(out, flags, 0); }
CUresult cuStreamGetFlags(CUstream stream, unsigned* out) { return succeed_with(out, state(stream).flags); }
CUresult cuStreamGetPriority(CUstream stream, int* out) { return succeed_with(out, state(stream).priority); }

CUresult cuStreamDestroy(CUstream stream) {
  if (&state(stream) != stream) return CUDA_ERROR_INVALID_HANDLE;
  const DriverLock lock;
  if (CUcontext context = stream->charged)
    refund_context(context, std::min(settings().stream_cost, context->charged));
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  if (!capture_of(stream)) function(argument);
  return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* argument, unsigned /*flags*/) {
  callback(stream, CUDA_SUCCESS, argument);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* out, unsigned /*flags*/) {
  if (!out) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult status = check_headroom()) return status;
  *out = new CUevent_st{};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  if (!event) return CUDA_ERROR_INVALID_HANDLE;
  if (const CUresult status = check_wait_for_capture(event->capture)) return status;
  return check_headroom();
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const DriverLock lock;
  *event = {std::chrono::steady_clock::now(), capture_of(stream)};
  return CUDA_SUCCESS;
}
ALIAS(cuEventRecordWithFlags, cuEventRecord);

// The headers of CUDA 12 and 13 give this name to different revisions, which behave alike.
#undef cuEventElapsedTime
EXPORT CUresult cuEventElapsedTime(float* out, CUevent start, CUevent end) {
  return succeed_with(out, std::chrono::duration<float, std::milli>(end->time - start->time).count());
}
ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime);

// Waiting for a captured event draws the stream into that capture.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const DriverLock lock;
  if (open_captures().contains(event->capture)) state(stream).capture = event->capture;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const DriverLock lock;
  if (capture_of(stream)) return CUDA_ERROR_ILLEGAL_STATE;
  state(stream).capture = ++last_capture;
  return cuGraphCreate(&open_captures().emplace(last_capture, Capture{mode}).first->second.graph, 0);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* out) {
  const DriverLock lock;
  const auto capture = open_captures().extract(state(stream).capture);
  if (!capture) return CUDA_ERROR_ILLEGAL_STATE;
  if (capture.mapped().is_valid) return succeed_with(out, capture.mapped().graph);
  cuGraphDestroy(capture.mapped().graph);
  set_if_given(out, nullptr);
  return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* out) {
  if (check_capture_is_valid(stream)) return succeed_with(out, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  return succeed_with(out,
                      capture_of(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

EXPORT CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                          CUgraph* graph, const CUgraphNode** nodes,
                                          const CUgraphEdgeData** edges, size_t* count) {
  set_if_given(id, capture_of(stream));
  set_if_given(graph, capturing_graph(stream));
  set_if_given(nodes, nullptr);
  set_if_given(edges, nullptr);
  set_if_given(count, 0);
  return cuStreamIsCapturing(stream, status);
}

EXPORT CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                          CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}
