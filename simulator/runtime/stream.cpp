// Streams, events and graphs, passed to the driver.
#include "simulator/runtime/runtime.h"

using namespace simulator;

extern "C" CUresult cuStreamGetCaptureInfo_v3(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                              const CUgraphNode**, const CUgraphEdgeData**, size_t*);

API cudaStreamCreateWithPriority(CUstream* out, unsigned flags, int priority) {
  return IN_CONTEXT(DRIVER(cuStreamCreateWithPriority)(out, flags, priority));
}

API cudaStreamCreateWithFlags(CUstream* out, unsigned flags) {
  return cudaStreamCreateWithPriority(out, flags, 0);
}
API cudaStreamCreate(CUstream* out) { return cudaStreamCreateWithPriority(out, 0, 0); }
API cudaStreamDestroy(CUstream stream) { return record(DRIVER(cuStreamDestroy)(stream)); }
API cudaStreamSynchronize(CUstream stream) { return IN_CONTEXT(DRIVER(cuStreamSynchronize)(stream)); }
API cudaStreamGetFlags(CUstream stream, unsigned* out) {
  return record(DRIVER(cuStreamGetFlags)(stream, out));
}
API cudaStreamGetPriority(CUstream stream, int* out) {
  return record(DRIVER(cuStreamGetPriority)(stream, out));
}
API cudaStreamGetId(CUstream stream, uint64_t* out) { return give(out, reinterpret_cast<uintptr_t>(stream)); }

API cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return IN_CONTEXT(DRIVER(cuCtxGetStreamPriorityRange)(least, greatest));
}

API cudaStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return record(DRIVER(cuStreamWaitEvent)(stream, event, flags));
}

API cudaStreamAddCallback(CUstream stream, CUstreamCallback callback, void* argument, unsigned flags) {
  return record(DRIVER(cuStreamAddCallback)(stream, callback, argument, flags));
}

API cudaLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  return record(DRIVER(cuLaunchHostFunc)(stream, function, argument));
}

API cudaEventCreateWithFlags(CUevent* out, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuEventCreate)(out, flags));
}
API cudaEventCreate(CUevent* out) { return cudaEventCreateWithFlags(out, 0); }
API cudaEventDestroy(CUevent event) { return record(DRIVER(cuEventDestroy)(event)); }
API cudaEventRecord(CUevent event, CUstream stream) { return record(DRIVER(cuEventRecord)(event, stream)); }
ALIAS(cudaEventRecordWithFlags, cudaEventRecord);

API cudaEventElapsedTime(float* out, CUevent start, CUevent end) {
  return record(DRIVER(cuEventElapsedTime)(out, start, end));
}

API cudaStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return record(DRIVER(cuStreamBeginCapture)(stream, mode));
}

API cudaStreamEndCapture(CUstream stream, CUgraph* out) {
  return record(DRIVER(cuStreamEndCapture)(stream, out));
}

API cudaStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* out) {
  return record(DRIVER(cuStreamIsCapturing)(stream, out));
}

API cudaThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return record(DRIVER(cuThreadExchangeStreamCaptureMode)(mode));
}

// CUDA 13 gave the plain name to the form that CUDA 12 calls _v3.
API cudaStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** nodes, const CUgraphEdgeData** edges,
                                size_t* count) {
  return record(DRIVER(cuStreamGetCaptureInfo_v3)(stream, status, id, graph, nodes, edges, count));
}

#if CUDA_MAJOR == 12
API cudaStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}
#else
ALIAS(cudaStreamGetCaptureInfo, cudaStreamGetCaptureInfo_v3);
#endif

API cudaGraphInstantiateWithFlags(CUgraphExec* out, CUgraph graph, unsigned long long flags) {
  return record(DRIVER(cuGraphInstantiateWithFlags)(out, graph, flags));
}
ALIAS(cudaGraphInstantiate, cudaGraphInstantiateWithFlags);

API cudaGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return record(DRIVER(cuGraphGetNodes)(graph, nodes, count));
}
