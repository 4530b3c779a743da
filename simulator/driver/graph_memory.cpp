#include "simulator/driver/graph_memory.h"

#include <algorithm>
#include <map>
#include <set>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/sizes.h"
#include "simulator/driver/address_space.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/regions.h"
#include "simulator/driver/visible_devices.h"
#include "simulator/machine/ledger.h"
#include "simulator/machine/settings.h"

using namespace simulator;

namespace {

struct Reserve {
  size_t used = 0, used_high = 0, reserved = 0, reserved_high = 0;
};

struct GraphMemory {
  Reserve reserves[kMaxDevices];
  std::map<CUdeviceptr, std::weak_ptr<GraphAllocation>> known;
  std::map<CUdeviceptr, std::shared_ptr<GraphAllocation>> live;
};

GraphMemory& state() { return immortal<GraphMemory>(); }

size_t footprint(const GraphAllocation& allocation) { return round_up(allocation.size, kDevicePage); }

// By device, how far the reserve falls short at the launch's peak. What an earlier launch left is used again.
std::map<CUdevice, size_t> shortfalls(const std::vector<MemoryNode>& nodes) {
  std::map<CUdevice, size_t> used, missing;
  for (const auto& [allocation, frees] : nodes) {
    size_t& bytes =
        used.try_emplace(allocation->device, state().reserves[allocation->device].used).first->second;
    if (!frees && state().live.contains(allocation->base)) bytes -= footprint(*allocation);
  }
  for (const auto& [allocation, frees] : nodes) {
    size_t& bytes = used[allocation->device];
    bytes = frees ? bytes - std::min(bytes, footprint(*allocation)) : bytes + footprint(*allocation);
    const size_t reserved = state().reserves[allocation->device].reserved;
    if (bytes > reserved)
      missing[allocation->device] = std::max(missing[allocation->device], bytes - reserved);
  }
  return missing;
}

// A graph may free only what is live or what it has allocated itself.
bool can_run(const std::vector<MemoryNode>& nodes, bool auto_free) {
  std::set<CUdeviceptr> own;
  for (const auto& [allocation, frees] : nodes) {
    const bool live = state().live.contains(allocation->base);
    if (frees ? !live && !own.contains(allocation->base) : live && !auto_free) return false;
    own.insert(allocation->base);
  }
  return true;
}

void bring_to_life(const std::shared_ptr<GraphAllocation>& allocation) {
  Reserve& reserve = state().reserves[allocation->device];
  reserve.used += footprint(*allocation);
  reserve.used_high = std::max(reserve.used_high, reserve.used);
  state().live[allocation->base] = allocation;
  add_region({.base = allocation->base,
              .size = allocation->size,
              .kind = RegionKind::kGraph,
              .layer = Layer::kNone,
              .device = allocation->device});
}

}  // namespace

GraphAllocation::~GraphAllocation() {
  state().known.erase(base);
  return_addresses(base, size);
}

std::shared_ptr<GraphAllocation> simulator::make_graph_allocation(size_t size, CUdevice device) {
  const CUdeviceptr base = take_addresses(size, kHostPage, Access::kReadWrite);
  if (!base) return nullptr;
  std::shared_ptr<GraphAllocation> allocation(new GraphAllocation{base, size, device});
  state().known[base] = allocation;
  return allocation;
}

std::shared_ptr<GraphAllocation> simulator::find_graph_allocation(CUdeviceptr base) {
  const auto found = state().known.find(base);
  return found == state().known.end() ? nullptr : found->second.lock();
}

CUresult simulator::reserve_for(const std::vector<MemoryNode>& nodes) {
  const std::map<CUdevice, size_t> missing = shortfalls(nodes);
  for (auto next = missing.begin(); next != missing.end(); ++next) {
    if (charge(physical_device(next->first), next->second)) continue;
    for (auto done = missing.begin(); done != next; ++done)
      refund(physical_device(done->first), done->second);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  for (const auto& [device, bytes] : missing) {
    Reserve& reserve = state().reserves[device];
    reserve.reserved += bytes;
    reserve.reserved_high = std::max(reserve.reserved_high, reserve.reserved);
    add_holding(Layer::kDriver, device, bytes);
  }
  return CUDA_SUCCESS;
}

CUresult simulator::run(const std::vector<MemoryNode>& nodes, bool auto_free) {
  if (!can_run(nodes, auto_free)) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult status = reserve_for(nodes)) return status;
  for (const auto& [allocation, frees] : nodes) {
    if (!frees) free_graph_allocation(allocation->base);
  }
  for (const auto& [allocation, frees] : nodes) {
    if (frees) {
      free_graph_allocation(allocation->base);
    } else {
      bring_to_life(allocation);
    }
  }
  return CUDA_SUCCESS;
}

bool simulator::free_graph_allocation(CUdeviceptr base) {
  const auto entry = state().live.extract(base);
  if (!entry) return false;
  state().reserves[entry.mapped()->device].used -= footprint(*entry.mapped());
  take_region(base, {RegionKind::kGraph});
  return true;
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  Reserve& reserve = state().reserves[device];
  refund(physical_device(device), reserve.reserved - reserve.used);
  remove_holding(Layer::kDriver, device, reserve.reserved - reserve.used);
  reserve.reserved = reserve.used;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void* out) {
  if (const CUresult status = check_unsafe_call()) return status;
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  const Reserve& reserve = state().reserves[device];
  auto* bytes = static_cast<cuuint64_t*>(out);
  switch (attribute) {
    case CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT:
      return succeed_with(bytes, reserve.used);
    case CU_GRAPH_MEM_ATTR_USED_MEM_HIGH:
      return succeed_with(bytes, reserve.used_high);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT:
      return succeed_with(bytes, reserve.reserved);
    case CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH:
      return succeed_with(bytes, reserve.reserved_high);
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

// Only the high-water marks can be set, which resets them.
CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void* /*zero*/) {
  if (const CUresult status = check_device(device)) return status;
  const DriverLock lock;
  Reserve& reserve = state().reserves[device];
  if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) return succeed_with(&reserve.used_high, reserve.used);
  if (attribute != CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) return CUDA_ERROR_INVALID_VALUE;
  return succeed_with(&reserve.reserved_high, reserve.reserved);
}
