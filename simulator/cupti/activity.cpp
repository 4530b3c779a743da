// The activity API. Any kind can be enabled, and records are made for two: MEMORY2 and CONCURRENT_KERNEL.
#include "simulator/machine/activity.h"

#include <cupti.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/cupti/activity_buffers.h"

using namespace simulator;

namespace {

using MemoryRecord = CUpti_ActivityMemory4;
using KernelRecord = CUpti_ActivityKernel10;
static_assert(sizeof(MemoryRecord) % 8 == 0 && sizeof(KernelRecord) % 8 == 0,
              "records follow with no padding");

// All work is reported on one stream, and in one context for each device.
constexpr uint32_t kStreamId = 7;
uint32_t context_id(int device) { return device + 1; }

std::atomic<bool> enabled[CUPTI_ACTIVITY_KIND_COUNT];
std::atomic<CUpti_TimestampCallbackFunc> client_clock;
std::atomic<uint32_t> last_correlation_id;

ActivityBuffers& buffers() { return immortal<ActivityBuffers>(); }

uint64_t now() {
  if (const CUpti_TimestampCallbackFunc clock = client_clock) return clock();
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

CUpti_ActivityMemoryKind memory_kind(MemoryActivity::Kind kind) {
  if (kind == MemoryActivity::Kind::kPinned) return CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  return kind == MemoryActivity::Kind::kManaged ? CUPTI_ACTIVITY_MEMORY_KIND_MANAGED
                                                : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
}

void record_memory(const MemoryActivity& activity) {
  if (!enabled[CUPTI_ACTIVITY_KIND_MEMORY2]) return;
  MemoryRecord record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memoryOperationType = activity.operation == MemoryActivity::Operation::kAllocation
                                   ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                                   : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  record.memoryKind = memory_kind(activity.kind);
  record.correlationId = ++last_correlation_id;
  record.address = activity.address;
  record.bytes = activity.bytes;
  record.timestamp = now();
  record.processId = getpid();
  record.deviceId = activity.device;
  record.contextId = context_id(activity.device);
  record.streamId = activity.from_pool ? kStreamId : CUPTI_INVALID_STREAM_ID;
  record.isAsync = activity.from_pool;
  if (activity.from_pool) record.memoryPoolConfig.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
  buffers().append(&record, sizeof record);
}

void record_kernel(const KernelActivity& activity) {
  if (!enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]) return;
  KernelRecord record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = activity.name;
  record.correlationId = ++last_correlation_id;
  const uint64_t start = now();
  record.start = start;
  record.end = std::max(now(), start + 1);
  record.deviceId = activity.device;
  record.contextId = context_id(activity.device);
  record.streamId = kStreamId;
  record.gridX = static_cast<int32_t>(activity.grid.x);
  record.gridY = static_cast<int32_t>(activity.grid.y);
  record.gridZ = static_cast<int32_t>(activity.grid.z);
  record.blockX = static_cast<int32_t>(activity.block.x);
  record.blockY = static_cast<int32_t>(activity.block.y);
  record.blockZ = static_cast<int32_t>(activity.block.z);
  buffers().append(&record, sizeof record);
}

constexpr ActivityObserver kObserver{record_memory, record_kernel};

// Zero for a kind that is never written.
size_t size_of(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY2) return sizeof(MemoryRecord);
  return record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? sizeof(KernelRecord) : 0;
}

CUptiResult set_enabled(CUpti_ActivityKind kind, bool value) {
  if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT)
    return CUPTI_ERROR_INVALID_KIND;
  set_activity_observer(&kObserver);
  enabled[kind] = value;
  return CUPTI_SUCCESS;
}

}  // namespace

CUptiResult cuptiGetTimestamp(uint64_t* out) {
  return out ? succeed_with(out, now()) : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  if (!clock) return CUPTI_ERROR_INVALID_PARAMETER;
  client_clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (!request || !complete) return CUPTI_ERROR_INVALID_PARAMETER;
  buffers().set_client(request, complete);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return set_enabled(kind, true); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return set_enabled(kind, false); }

CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) {
  return buffers().flush() ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_size, CUpti_Activity** record) {
  if (!buffer || !record) return CUPTI_ERROR_INVALID_PARAMETER;
  const size_t offset = *record ? reinterpret_cast<uint8_t*>(*record) - buffer + size_of(**record) : 0;
  if (offset >= valid_size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  auto* next = reinterpret_cast<CUpti_Activity*>(buffer + offset);
  const size_t size = size_of(*next);
  return size > 0 && size <= valid_size - offset ? succeed_with(record, next) : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* out) {
  return out ? succeed_with(out, buffers().take_dropped_count()) : CUPTI_ERROR_INVALID_PARAMETER;
}
