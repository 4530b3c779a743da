#include "cupti/memory_records.h"

#include <utility>

namespace gpumemtrace::cupti {
namespace {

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

void MemoryRecords::add(const CUpti_Activity& record) {
  if (record.kind != CUPTI_ACTIVITY_KIND_MEMORY2) return;
  // Later revisions of the struct only add fields at its end.
  const auto& memory = reinterpret_cast<const CUpti_ActivityMemory3&>(record);
  const bool is_free = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  if (!is_free && memory.memoryOperationType != CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) return;
  const bool on_host = memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED ||
                       memory.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  const int device = on_host ? trace::kHost : static_cast<int>(memory.deviceId);
  const std::string_view kind = name_of(memory.memoryKind);
  const auto bytes = static_cast<int64_t>(memory.bytes);

  const std::lock_guard lock(mutex_);
  trace::CuptiTotals& totals =
      totals_.try_emplace({device, kind}, trace::CuptiTotals{device, std::string(kind)}).first->second;
  ++(is_free ? totals.frees : totals.allocations);
  (is_free ? totals.freed_bytes : totals.allocated_bytes) += bytes;
  if (++count_ > kListedWhenFolded && !full_) return;
  pending_.push_back({count_, static_cast<int64_t>(memory.timestamp) - origin_ns_, device, std::string(kind),
                      static_cast<int64_t>(memory.address), is_free ? -bytes : bytes});
}

void MemoryRecords::take_changes(trace::Rows& out) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, totals] : totals_) out.cupti_totals.push_back(totals);
  out.cupti_records = std::exchange(pending_, {});
}

}  // namespace gpumemtrace::cupti
