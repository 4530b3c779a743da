// Watches calls of Python functions in place, and calls the agent back. All of it needs the GIL.
//
// A watched function stays the same object, and no frame is added. So signatures, pickles, aliases,
// tracebacks and warnings are as they were, and torch.compile traces the original.
#pragma once
#include <cstdint>

#include "preload/agent/python.h"

namespace gpumemtrace::agent {

enum WatchOption : uint8_t {
  kCalledFromC = 1,  // so that it need not change its type on CPython 3.11
  kRunsBackward = 2,
  kCompiles = 4,     // meanwhile every watched function has its own type back
  kGivesResult = 8,  // `after` gets the result, and no arguments
};

// With an empty `name` the calls are no phase. `before` and `after` are None, or Python functions that get
// the call's arguments; for a model, only the outermost call's, and `before` returns trace::ModelCall's bits.
// With both, `after` is called only if `before` has returned true or, for an operation, if it is the
// outermost.
void watch(Object* function, Object* before, Object* after, const char* name, const char* category,
           const char* role, int options) noexcept;

// Must come before any callback.
void set_error_filter(Object* filter) noexcept;

// `evaluator_setter` is Dynamo's set_eval_frame, or None. `check` looks for growth; `on_failure` takes the
// observer's arguments.
void set_callbacks(Object* evaluator_setter, Object* on_cuda, Object* check, Object* on_failure) noexcept;

// For torch.cuda._lazy_call.
void observe_cuda();

// PyTorch's out-of-memory observer.
void observe_failure(int64_t device, int64_t requested, int64_t limit, int64_t free_bytes);

}  // namespace gpumemtrace::agent
