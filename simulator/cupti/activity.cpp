// The activity API. Any kind can be enabled, and records.cpp has those for which records are made.
#include "simulator/machine/activity.h"

#include <cupti.h>

#include <atomic>
#include <ctime>

#include "simulator/common/api.h"
#include "simulator/common/immortal.h"
#include "simulator/common/stall.h"
#include "simulator/cupti/activity_buffers.h"
#include "simulator/cupti/attachment.h"
#include "simulator/cupti/records.h"
#include "simulator/cupti/subscriber.h"

using namespace simulator;

namespace {

std::atomic<bool> enabled[CUPTI_ACTIVITY_KIND_COUNT];
std::atomic<CUpti_TimestampCallbackFunc> client_clock;

ActivityBuffers& buffers() { return immortal<ActivityBuffers>(); }

uint64_t now() {
  if (const CUpti_TimestampCallbackFunc clock = client_clock) return clock();
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool wants(const Activity& activity) { return enabled[record_kind(activity)]; }

void record(const Activity& activity, uint64_t time) {
  if (wants(activity)) append_record(buffers(), activity, time);
}

constexpr ActivityObserver kObserver{now, record, wants,
                                     [](const char* function) { subscriber.report_return(function); }};

CUptiResult set_enabled(CUpti_ActivityKind kind, bool value) {
  if (kind == CUPTI_ACTIVITY_KIND_INVALID || kind >= CUPTI_ACTIVITY_KIND_COUNT)
    return CUPTI_ERROR_INVALID_KIND;
  if (const CUptiResult status = attach()) return status;
  enabled[kind] = value;
  return CUPTI_SUCCESS;
}

}  // namespace

bool simulator::is_attached() { return activity_observer() == &kObserver; }

CUptiResult simulator::attach() {
  if (activity_observer() && !is_attached()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  set_activity_observer(&kObserver);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  if (!is_attached()) return CUPTI_SUCCESS;
  for (std::atomic<bool>& kind : enabled) kind = false;
  buffers().set_client(nullptr, nullptr);
  subscriber.drop();
  set_activity_observer(nullptr);
  return CUPTI_SUCCESS;
}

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
  if (const CUptiResult status = attach()) return status;
  buffers().set_client(request, complete);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return set_enabled(kind, true); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return set_enabled(kind, false); }

CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) {
  stall("cuptiActivityFlushAll");
  return buffers().flush() ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_size, CUpti_Activity** record) {
  if (!buffer || !record) return CUPTI_ERROR_INVALID_PARAMETER;
  const size_t offset =
      *record ? reinterpret_cast<uint8_t*>(*record) - buffer + record_size((*record)->kind) : 0;
  if (offset >= valid_size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  auto* next = reinterpret_cast<CUpti_Activity*>(buffer + offset);
  const size_t size = record_size(next->kind);
  return size > 0 && size <= valid_size - offset ? succeed_with(record, next) : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* out) {
  return out ? succeed_with(out, buffers().take_dropped_count()) : CUPTI_ERROR_INVALID_PARAMETER;
}
