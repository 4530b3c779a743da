// The one subscriber that a process may have. Of all callbacks, it gets only the return of cuCtxGetCurrent.
#pragma once

#include <cupti.h>

#include <atomic>

namespace simulator {

struct Subscriber {
  std::atomic<CUpti_SubscriberHandle> handle;
  std::atomic<CUpti_CallbackFunc> callback;
  std::atomic<void*> argument;
  std::atomic<bool> wants_driver_calls;

  void drop() {
    wants_driver_calls = false;
    handle = nullptr;
  }

  void report_return(const char* function) const {
    if (!wants_driver_calls || !callback) return;
    const CUpti_CallbackData data{.callbackSite = CUPTI_API_EXIT, .functionName = function};
    callback.load()(argument, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent, &data);
  }
};
inline constinit Subscriber subscriber;

}  // namespace simulator
