// python/gpumemtrace/native.py declares the exported functions. The unwinding that ends a daemon thread
// passes through these frames.
#include "preload/agent/requests.h"

#include <utility>

#include "preload/agent/callbacks.h"
#include "preload/recorder/alarm.h"

namespace gpumemtrace::agent {
namespace {

constinit Object *offered_search = nullptr, *alarm_callback = nullptr;

int answer_alarm(void*) {
  Object* callback = std::exchange(alarm_callback, nullptr);
  if (!callback) return 0;
  const bool has_raised = offered_search && call_back(callback) < 0;
  python.decref(callback);
  return has_raised ? -1 : 0;
}

void ring_alarm() {
  if (python.is_initialized()) python.add_pending_call(answer_alarm, nullptr);
}

}  // namespace

void offer_search(Object* search) noexcept {
  python.incref(search);
  offered_search = search;
}

#pragma GCC visibility push(default)
extern "C" {

// A borrowed reference, or null unless the agent is at work.
Object* gpumemtrace_python_holder_search() { return is_off ? nullptr : offered_search; }

// Has the main thread call a Python function, once, as soon as it can after tensors have grown by more than
// `bytes`, if the agent is at work. That function may set the next alarm. Null takes it back.
void gpumemtrace_python_set_alarm(int64_t bytes, Object* callback) {
  if (!python.incref && !python.bind()) return;
  python.incref(callback);
  python.decref(std::exchange(alarm_callback, callback));
  recorder::alarm.set(bytes, callback ? ring_alarm : nullptr);
}
}
#pragma GCC visibility pop

}  // namespace gpumemtrace::agent
