// Graphs and their memory, passed to the driver.
#include "simulator/common/api.h"
#include "simulator/runtime/runtime.h"

using namespace simulator;

EXPORT int cudaGraphCreate(CUgraph* out, unsigned flags) {
  return IN_CONTEXT(DRIVER(cuGraphCreate)(out, flags));
}
EXPORT int cudaGraphDestroy(CUgraph graph) { return note_status(DRIVER(cuGraphDestroy)(graph)); }
EXPORT int cudaGraphExecDestroy(CUgraphExec graph) { return note_status(DRIVER(cuGraphExecDestroy)(graph)); }

EXPORT int cudaGraphAddMemAllocNode(CUgraphNode* out, CUgraph graph, const CUgraphNode* dependencies,
                                    size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  return IN_CONTEXT(DRIVER(cuGraphAddMemAllocNode)(out, graph, dependencies, count, parameters));
}

EXPORT int cudaGraphAddMemFreeNode(CUgraphNode* out, CUgraph graph, const CUgraphNode* dependencies,
                                   size_t count, CUdeviceptr base) {
  return IN_CONTEXT(DRIVER(cuGraphAddMemFreeNode)(out, graph, dependencies, count, base));
}

// CUDA 13 gave the plain name to the form that CUDA 12 calls _v2.
EXPORT int cudaGraphAddNode_v2(CUgraphNode* out, CUgraph graph, const CUgraphNode* dependencies,
                               const CUgraphEdgeData* edges, size_t count, CUgraphNodeParams* parameters) {
  static const auto add_node =
      reinterpret_cast<decltype(&cuGraphAddNode_v2)>(look_up(get_proc_address(), "cuGraphAddNode"));
  return IN_CONTEXT(add_node(out, graph, dependencies, edges, count, parameters));
}

#if CUDA_MAJOR < 13
EXPORT int cudaGraphAddNode(CUgraphNode* out, CUgraph graph, const CUgraphNode* dependencies, size_t count,
                            CUgraphNodeParams* parameters) {
  return cudaGraphAddNode_v2(out, graph, dependencies, nullptr, count, parameters);
}
#else
ALIAS(cudaGraphAddNode, cudaGraphAddNode_v2);
#endif

EXPORT int cudaGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return note_status(DRIVER(cuGraphGetNodes)(graph, nodes, count));
}

EXPORT int cudaGraphInstantiateWithFlags(CUgraphExec* out, CUgraph graph, unsigned long long flags) {
  return note_status(DRIVER(cuGraphInstantiateWithFlags)(out, graph, flags));
}
ALIAS(cudaGraphInstantiate, cudaGraphInstantiateWithFlags);

EXPORT int cudaGraphUpload(CUgraphExec graph, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuGraphUpload)(graph, stream));
}

EXPORT int cudaGraphLaunch(CUgraphExec graph, CUstream stream) {
  return IN_CONTEXT(DRIVER(cuGraphLaunch)(graph, stream));
}

EXPORT int cudaDeviceGraphMemTrim(int device) { return note_status(DRIVER(cuDeviceGraphMemTrim)(device)); }

EXPORT int cudaDeviceGetGraphMemAttribute(int device, CUgraphMem_attribute attribute, void* out) {
  return note_status(DRIVER(cuDeviceGetGraphMemAttribute)(device, attribute, out));
}

EXPORT int cudaDeviceSetGraphMemAttribute(int device, CUgraphMem_attribute attribute, void* value) {
  return note_status(DRIVER(cuDeviceSetGraphMemAttribute)(device, attribute, value));
}
