// Waits for a context or a stream. No work is ever pending, but memory changes hands.
#include "simulator/common/api.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/context.h"
#include "simulator/driver/lock.h"
#include "simulator/driver/pool.h"
#include "simulator/driver/stream.h"
#include "simulator/machine/settings.h"

using namespace simulator;

static CUresult synchronize() {
  const DriverLock lock;
  trim_pools();
  static bool took_hidden_memory;
  CUcontext context = current_context();
  if (context && !took_hidden_memory) took_hidden_memory = charge_context(context, settings().hidden_cost);
  return check_headroom();
}

CUresult cuCtxSynchronize() {
  if (const CUresult status = check_no_capture_in_context()) return status;
  return synchronize();
}
ALIAS(cuCtxSynchronize_v2, cuCtxSynchronize);

CUresult cuStreamSynchronize(CUstream stream) {
  if (const CUresult status = check_wait_for(stream)) return status;
  return synchronize();
}
