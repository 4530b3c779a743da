// CUPTI's version, and the names of the results that the stand-in returns.
#include <cupti.h>

#include "simulator/common/api.h"

using namespace simulator;

namespace {

// 22 is the CUPTI of CUDA 12.4.
constexpr uint32_t kApiVersion = CUDA_MAJOR == 12 ? 22 : CUPTI_API_VERSION;

}  // namespace

CUptiResult cuptiGetVersion(uint32_t* out) {
  return out ? succeed_with(out, kApiVersion) : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** out) {
  if (!out) return CUPTI_ERROR_INVALID_PARAMETER;
#define NAME(code) \
  case code:       \
    return succeed_with(out, #code)
  switch (result) {
    NAME(CUPTI_SUCCESS);
    NAME(CUPTI_ERROR_INVALID_PARAMETER);
    NAME(CUPTI_ERROR_INVALID_OPERATION);
    NAME(CUPTI_ERROR_MAX_LIMIT_REACHED);
    NAME(CUPTI_ERROR_INVALID_KIND);
    NAME(CUPTI_ERROR_NOT_SUPPORTED);
    NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    default:
      *out = "CUPTI_ERROR_UNKNOWN";
      return CUPTI_ERROR_INVALID_PARAMETER;
  }
#undef NAME
}
