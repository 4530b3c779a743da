// Calls the agent's Python on a thread of the job, unseen by the job. All of it needs the GIL.
//
// The unwinding that ends a daemon thread passes through these frames, so they have no destructors.
#pragma once
#include <atomic>

#include "preload/agent/python.h"

namespace gpumemtrace::agent {

// Dynamo's, once torch is loaded.
inline constinit Object* set_eval_frame = nullptr;
// `pass_on` of python/agent/guard.py.
inline constinit Object* error_filter = nullptr;
inline constinit std::atomic<bool> is_off{false};

inline void turn_off() { is_off = true; }

// Hides the thread's next frames from debuggers and profilers, and from torch.compile, which would compile
// them.
class FrameHider {
 public:
  void hide() {
    if (python.enter_tracing) {
      python.enter_tracing(thread_);
    } else {
      ++field<int>(thread_, kTracing);
    }
    if (set_eval_frame) evaluator_ = python.call(set_eval_frame, "(O)", python.none);
    if (set_eval_frame && !evaluator_) python.clear_error();
  }

  void restore() {
    if (evaluator_ && evaluator_ != python.none) {
      Object *type = nullptr, *value = nullptr, *traceback = nullptr;
      python.fetch_error(&type, &value, &traceback);
      python.decref(python.call(set_eval_frame, "(O)", evaluator_));
      python.restore_error(type, value, traceback);
    }
    python.decref(evaluator_);
    if (python.enter_tracing) {
      python.leave_tracing(thread_);
    } else {
      --field<int>(thread_, kTracing);
    }
  }

 private:
  static constexpr size_t kTracing = 44;  // in PyThreadState, before 3.11
  void* thread_ = python.this_thread();
  Object* evaluator_ = nullptr;
};

// Before 3.10, a thread that goes on deeper after a RecursionError gets no second one, and aborts instead.
inline bool* overflow_flag() {
  constexpr size_t kOverflowed = 36;  // in PyThreadState
  return python.minor < 10 ? &field<bool>(python.this_thread(), kOverflowed) : nullptr;
}

// Clears a callback's exception unless it is the job's, as that of a signal's handler is.
inline bool keep_error_if_jobs() {
  if (!python.error_matches(*python.recursion_error)) {
    Object *type = nullptr, *value = nullptr, *traceback = nullptr;
    python.fetch_error(&type, &value, &traceback);
    python.normalize_error(&type, &value, &traceback);
    Object* rest = python.call(error_filter, "(OO)", value, traceback ? traceback : python.none);
    python.decref(traceback);
    if (rest && rest != python.false_object) {
      python.restore_error(type, value, rest == python.none ? nullptr : rest);
      if (rest == python.none) python.decref(rest);
      return true;
    }
    for (Object* object : {type, value, rest}) python.decref(object);
    if (rest) return false;
    if (!python.error_matches(*python.recursion_error)) return true;  // another signal
  }
  // The job is near its limit. It may well stay within it, and the agent can miss a call.
  python.clear_error();
  if (bool* has_overflowed = overflow_flag()) *has_overflowed = false;
  return false;
}

// `call` gives None or a natural number, and so does this; or -1, with an exception that is the job's.
template <class Call>
long guarded(Call call) {
  const bool* has_overflowed = overflow_flag();
  if (is_off || (has_overflowed && *has_overflowed)) return 0;
  FrameHider hider;
  hider.hide();
  Object* result = call();
  long number = result && result != python.none ? python.as_long(result) : 0;
  if (!result && keep_error_if_jobs()) number = -1;
  python.decref(result);
  hider.restore();
  return number;
}

// `callback` is a Python function or a bound method.
inline long call_back(Object* callback, Object* const* values = nullptr, size_t count = 0,
                      Object* keywords = nullptr) {
  return guarded([&] { return vectorcall_of(callback)(callback, values, count, keywords); });
}

}  // namespace gpumemtrace::agent
