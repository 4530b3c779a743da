#include "cupti/memory_records.h"

#include <cstring>
#include <utility>

namespace gpumemtrace::cupti {
namespace {

constexpr size_t kMostPools = 256, kMostVariables = 1024, kLongestVariableName = 1024;
constexpr int64_t kLeastVariableBytes = 1024;

std::string_view name_of(CUpti_ActivityMemoryKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE:
      return "pageable";
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
      return "pinned";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
      return "device";
    case CUPTI_ACTIVITY_MEMORY_KIND_ARRAY:
      return "array";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
      return "managed";
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
      return "device static";
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
      return "managed static";
    default:
      return "unknown";
  }
}

}  // namespace

// Each is read as its oldest revision in CUPTI 12. Later ones only add fields at the end.
void MemoryRecords::add(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY2)
    add_memory(reinterpret_cast<const CUpti_ActivityMemory3&>(record));
  if (record.kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
    add_overhead(reinterpret_cast<const CUpti_ActivityOverhead&>(record));
  if (record.kind != CUPTI_ACTIVITY_KIND_MEMORY_POOL) return;
  const auto& pool = reinterpret_cast<const CUpti_ActivityMemoryPool2&>(record);
  if (pool.memoryPoolType != CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL) return;
  add_pool(static_cast<int>(pool.deviceId),
           {pool.timestamp, pool.address, pool.size, pool.utilizedSize, pool.releaseThreshold,
            pool.memoryPoolOperationType == CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED});
}

void MemoryRecords::add_memory(const CUpti_ActivityMemory3& memory) {
  const bool is_free = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  if (!is_free && memory.memoryOperationType != CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) return;
  const bool on_host = memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ||
                       memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  const int device = on_host ? trace::kHost : static_cast<int>(memory.deviceId);
  const std::string_view kind = name_of(memory.memoryKind);
  const auto bytes = static_cast<int64_t>(memory.bytes);

  if (const auto& pool = memory.memoryPoolConfig;
      pool.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL)
    add_pool(device,
             {memory.timestamp, pool.address, pool.pool.size, pool.utilizedSize, pool.releaseThreshold});
  if (!is_free && kind.ends_with("static")) add_variable(device, memory.name, bytes);

  trace::CuptiTotals& totals =
      totals_.try_emplace({device, kind}, trace::CuptiTotals{device, std::string(kind)}).first->second;
  ++(is_free ? totals.frees : totals.allocations);
  (is_free ? totals.freed_bytes : totals.allocated_bytes) += bytes;
  if (++count_ > kListedWhenAggregated && !full_) return;
  pending_.push_back({count_, static_cast<int64_t>(memory.timestamp) - origin_ns_, device, std::string(kind),
                      static_cast<int64_t>(memory.address), is_free ? -bytes : bytes});
}

// A module that is loaded again brings the same variables, so they are not added up.
void MemoryRecords::add_variable(int device, const char* name, int64_t bytes) {
  if (!name || bytes < kLeastVariableBytes || variables_.size() == kMostVariables) return;
  std::string text(name, strnlen(name, kLongestVariableName));
  int64_t& largest = variables_[{device, text}];
  if (bytes <= largest) return;
  largest = bytes;
  new_variables_.push_back({device, std::move(text), bytes});
}

void MemoryRecords::add_pool(int device, const PoolState& state) {
  const std::pair key(device, state.address);
  if (pools_.size() == kMostPools && !pools_.contains(key)) return;
  Pool& pool = pools_.try_emplace(key, Pool{{device, static_cast<int64_t>(state.address)}}).first->second;
  pool.changed = true;
  trace::CuptiPool& row = pool.row;
  row.peak_bytes = std::max(row.peak_bytes, static_cast<int64_t>(state.bytes));
  row.peak_used_bytes = std::max(row.peak_used_bytes, static_cast<int64_t>(state.used_bytes));
  // The records of different threads arrive out of order.
  if (state.timestamp < pool.latest) return;
  pool.latest = state.timestamp;
  row.destroyed = state.destroyed;
  row.bytes = state.destroyed ? 0 : static_cast<int64_t>(state.bytes);
  row.release_threshold =
      state.release_threshold < INT64_MAX ? std::optional<int64_t>(state.release_threshold) : std::nullopt;
}

// Records of modules themselves are only for CUPTI's one subscriber, which we never are.
void MemoryRecords::add_overhead(const CUpti_ActivityOverhead& overhead) {
  const bool is_module = overhead.overheadKind == CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING;
  if (!is_module && overhead.overheadKind != CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING) return;
  const trace::Load kind = is_module ? trace::Load::kModule : trace::Load::kFunction;
  trace::CuptiLoads& loads = loads_.try_emplace(kind, trace::CuptiLoads{kind}).first->second;
  ++loads.loads;
  if (overhead.end > overhead.start) loads.duration_ns += static_cast<int64_t>(overhead.end - overhead.start);
}

void MemoryRecords::take_changes(trace::Rows& out) {
  for (const auto& [key, totals] : totals_) out.cupti_totals.push_back(totals);
  for (const auto& [kind, loads] : loads_) out.cupti_loads.push_back(loads);
  for (auto& [key, pool] : pools_) {
    if (std::exchange(pool.changed, false)) out.cupti_pools.push_back(pool.row);
  }
  out.cupti_records = std::exchange(pending_, {});
  out.cupti_variables = std::exchange(new_variables_, {});
}

}  // namespace gpumemtrace::cupti
