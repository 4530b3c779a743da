// The memory of graphs. An allocation has its address from the start, and memory only between a launch and
// its free. That memory comes from a reserve of the device, which shrinks only when it is trimmed. The caller
// holds the driver's lock.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace simulator {

// It keeps its address while it is live or a graph names it.
struct GraphAllocation {
  CUdeviceptr base;
  size_t size;
  CUdevice device;

  ~GraphAllocation();
};

struct MemoryNode {
  std::shared_ptr<GraphAllocation> allocation;
  bool frees;
};

// Null if there are no addresses left, or no such allocation.
std::shared_ptr<GraphAllocation> make_graph_allocation(size_t size, CUdevice device);
std::shared_ptr<GraphAllocation> find_graph_allocation(CUdeviceptr base);

// Grows the reserves to what a launch of these nodes needs, or changes nothing.
CUresult reserve_for(const std::vector<MemoryNode>& nodes);

// With `auto_free`, what the last launch left allocated is freed first; without, that is an error.
CUresult run(const std::vector<MemoryNode>& nodes, bool auto_free);

// False if no live allocation of a graph starts there.
bool free_graph_allocation(CUdeviceptr base);

}  // namespace simulator
