// The callback API.
#include <cupti.h>

#include <atomic>

#include "simulator/common/api.h"
#include "simulator/cupti/attachment.h"
#include "simulator/cupti/subscriber.h"

using namespace simulator;

static CUptiResult check(CUpti_SubscriberHandle handle) {
  return handle && handle == subscriber.handle ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* out, CUpti_CallbackFunc function, void* user_data) {
  if (!out) return CUPTI_ERROR_INVALID_PARAMETER;
  if (const CUptiResult status = attach()) return status;
  CUpti_SubscriberHandle handle = nullptr, vacant = nullptr;
  succeed_with_handle(&handle);
  if (!subscriber.handle.compare_exchange_strong(vacant, handle))
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscriber.callback = function;
  subscriber.argument = user_data;
  return succeed_with(out, handle);
}

// PyTorch's sources warn that a client of the first API blocks this one until CUPTI is finalized.
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* out, CUpti_CallbackFunc function, void* user_data,
                              CUpti_SubscriberParams* /*parameters*/) {
  static std::atomic<bool> was_attached_here;
  if (is_attached() && !was_attached_here) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  const CUptiResult status = cuptiSubscribe(out, function, user_data);
  if (!status) was_attached_here = true;
  return status;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  if (const CUptiResult status = check(handle)) return status;
  subscriber.drop();
  return CUPTI_SUCCESS;
}

// torch.profiler gives up its GPU events if this fails.
CUptiResult cuptiEnableCallback(uint32_t /*enable*/, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*callback*/) {
  return check(handle);
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  if (const CUptiResult status = check(handle)) return status;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) subscriber.wants_driver_calls = enable != 0;
  return CUPTI_SUCCESS;
}
