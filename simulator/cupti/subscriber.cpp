// The one subscriber that a process may have. It is never called: what matters is who holds the place.
#include <cupti.h>

#include <atomic>

#include "simulator/common/api.h"

using namespace simulator;

namespace {

std::atomic<CUpti_SubscriberHandle> subscriber;

}  // namespace

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* out, CUpti_CallbackFunc /*callback*/, void* /*argument*/) {
  if (!out) return CUPTI_ERROR_INVALID_PARAMETER;
  CUpti_SubscriberHandle handle = nullptr, vacant = nullptr;
  succeed_with_handle(&handle);
  if (!subscriber.compare_exchange_strong(vacant, handle))
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return succeed_with(out, handle);
}
ALIAS(cuptiSubscribe_v2, cuptiSubscribe);

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  return handle && subscriber.compare_exchange_strong(handle, nullptr) ? CUPTI_SUCCESS
                                                                       : CUPTI_ERROR_INVALID_PARAMETER;
}

// torch.profiler gives up its GPU events if this fails.
CUptiResult cuptiEnableCallback(uint32_t /*enable*/, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*callback*/) {
  return handle && handle == subscriber ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}
