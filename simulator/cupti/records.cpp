#include "simulator/cupti/records.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <iterator>

namespace simulator {
namespace {

#if CUDA_MAJOR == 12
using MemoryRecord = CUpti_ActivityMemory3;
using PoolRecord = CUpti_ActivityMemoryPool2;
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
#else
using MemoryRecord = CUpti_ActivityMemory4;
using PoolRecord = CUpti_ActivityMemoryPool3;
using KernelRecord = CUpti_ActivityKernel10;
using CopyRecord = CUpti_ActivityMemcpy6;
#endif
using FillRecord = CUpti_ActivityMemset4;
using OverheadRecord = CUpti_ActivityOverhead3;

struct Format {
  CUpti_ActivityKind kind;
  size_t size;
};

// In the order of Activity's alternatives. CUPTI makes no MODULE records: it reports loading as overhead.
constexpr Format kFormats[] = {{CUPTI_ACTIVITY_KIND_MEMORY2, sizeof(MemoryRecord)},
                               {CUPTI_ACTIVITY_KIND_MEMORY_POOL, sizeof(PoolRecord)},
                               {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, sizeof(KernelRecord)},
                               {CUPTI_ACTIVITY_KIND_MEMCPY, sizeof(CopyRecord)},
                               {CUPTI_ACTIVITY_KIND_MEMSET, sizeof(FillRecord)},
                               {CUPTI_ACTIVITY_KIND_OVERHEAD, sizeof(OverheadRecord)}};
static_assert(std::size(kFormats) == std::variant_size_v<Activity>);

// All work is reported on one stream, and in one context for each device.
constexpr uint32_t kStreamId = 7;
uint32_t context_id(int device) { return device + 1; }

// Nothing runs, so any length would do that is not zero and ends before the next call. In CUPTI's ticks.
constexpr uint64_t kDuration = 100;

uint32_t next_correlation_id() {
  static std::atomic<uint32_t> last;
  return ++last;
}

CUpti_ActivityMemoryKind cupti_kind(MemoryKind kind) {
  constexpr CUpti_ActivityMemoryKind kKinds[] = {
      CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
      CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,   CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
      CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,  CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC};
  return kKinds[static_cast<int>(kind)];
}

CUpti_ActivityMemoryPoolType pool_type(const PoolState& pool) {
  return pool.imported ? CUPTI_ACTIVITY_MEMORY_POOL_TYPE_IMPORTED : CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
}

CUpti_ActivityMemcpyKind direction(const CopyActivity& copy) {
  const auto on_host = [](MemoryKind kind) {
    return kind == MemoryKind::kPageable || kind == MemoryKind::kPinned;
  };
  if (on_host(copy.from))
    return on_host(copy.to) ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOH : CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  return on_host(copy.to) ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
}

// What the records of work on a stream have in common.
template <class Record>
Record work_record(int device, uint64_t time) {
  Record record{};
  record.start = time;
  record.end = time + kDuration;
  record.deviceId = device;
  record.contextId = context_id(device);
  record.streamId = kStreamId;
  return record;
}

MemoryRecord record_of(const MemoryActivity& activity, uint64_t time) {
  MemoryRecord record{};
  record.memoryOperationType = activity.operation == MemoryActivity::Operation::kAllocation
                                   ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                                   : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  record.memoryKind = cupti_kind(activity.kind);
  record.address = activity.address;
  record.bytes = activity.bytes;
  record.timestamp = time;
  record.processId = getpid();
  record.deviceId = activity.device;
  record.contextId = context_id(activity.device);
  record.streamId = activity.pool ? kStreamId : CUPTI_INVALID_STREAM_ID;
  record.isAsync = activity.pool.has_value();
  if (activity.kind == MemoryKind::kStatic) record.name = "simulated_variables";
  if (activity.pool) {
    record.memoryPoolConfig.memoryPoolType = pool_type(*activity.pool);
    record.memoryPoolConfig.address = activity.pool->address;
    record.memoryPoolConfig.releaseThreshold = activity.pool->release_threshold;
    record.memoryPoolConfig.pool.size = activity.pool->reserved;
    record.memoryPoolConfig.utilizedSize = activity.pool->used;
  }
  return record;
}

PoolRecord record_of(const PoolActivity& activity, uint64_t time) {
  constexpr CUpti_ActivityMemoryPoolOperationType kOperations[] = {
      CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_CREATED, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED,
      CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED};
  PoolRecord record{};
  record.memoryPoolOperationType = kOperations[static_cast<int>(activity.operation)];
  record.memoryPoolType = pool_type(activity.pool);
  record.processId = getpid();
  record.deviceId = activity.device;
  record.minBytesToKeep = activity.bytes_to_keep;
  record.address = activity.pool.address;
  record.size = activity.pool.reserved;
  record.releaseThreshold = activity.pool.release_threshold;
  record.timestamp = time;
  record.utilizedSize = activity.pool.used;
  return record;
}

KernelRecord record_of(const KernelActivity& activity, uint64_t time) {
  auto record = work_record<KernelRecord>(activity.device, time);
  record.name = activity.name;
  record.gridX = static_cast<int32_t>(activity.grid.x);
  record.gridY = static_cast<int32_t>(activity.grid.y);
  record.gridZ = static_cast<int32_t>(activity.grid.z);
  record.blockX = static_cast<int32_t>(activity.block.x);
  record.blockY = static_cast<int32_t>(activity.block.y);
  record.blockZ = static_cast<int32_t>(activity.block.z);
  return record;
}

CopyRecord record_of(const CopyActivity& activity, uint64_t time) {
  auto record = work_record<CopyRecord>(activity.device, time);
  record.copyKind = direction(activity);
  record.srcKind = cupti_kind(activity.from);
  record.dstKind = cupti_kind(activity.to);
  record.bytes = activity.bytes;
#if CUDA_MAJOR != 12
  record.copyCount = 1;
#endif
  return record;
}

FillRecord record_of(const FillActivity& activity, uint64_t time) {
  auto record = work_record<FillRecord>(activity.device, time);
  record.value = activity.value;
  record.bytes = activity.bytes;
  record.memoryKind = cupti_kind(activity.kind);
  return record;
}

OverheadRecord record_of(const LazyLoadActivity& activity, uint64_t time) {
  OverheadRecord record{};
  record.overheadKind = activity.unit == LazyLoadActivity::Unit::kModule
                            ? CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING
                            : CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING;
  record.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
  record.objectId.pt.processId = getpid();
  record.objectId.pt.threadId = syscall(SYS_gettid);  // glibc 2.28 has no gettid
  record.start = time;
  record.end = time + kDuration;
  return record;
}

}  // namespace

CUpti_ActivityKind record_kind(const Activity& activity) { return kFormats[activity.index()].kind; }

void append_record(ActivityBuffers& buffers, const Activity& activity, uint64_t time) {
  std::visit(
      [&](const auto& particular) {
        auto record = record_of(particular, time);
        static_assert(sizeof record % 8 == 0, "records follow with no padding");
        record.kind = record_kind(activity);
        record.correlationId = next_correlation_id();
        buffers.append(&record, sizeof record);
      },
      activity);
}

size_t record_size(CUpti_ActivityKind kind) {
  for (const Format& format : kFormats) {
    if (format.kind == kind) return format.size;
  }
  return 0;
}

}  // namespace simulator
