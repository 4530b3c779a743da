// What hooks call. Nothing here throws, changes errno, takes the GIL or waits without a limit.
//
// Recording starts with the first context or allocation, so a process that only inherits LD_PRELOAD gets no
// thread and no file.
#pragma once
#include "trace/event.h"

namespace gpumemtrace::recorder {

// The event's time is monotonic_ns(). `caller` is the return address of the hooked call.
void record(trace::Event event, const void* caller) noexcept;

void context_created(int device) noexcept;

// `task` names one backward pass.
void backward_begins(const void* task) noexcept;
void backward_continues(const void* task) noexcept;

void another_cupti_client_arrives() noexcept;

// For exits that run no handlers. Safe in a signal handler and in a child of vfork.
void process_ends_abruptly() noexcept;

}  // namespace gpumemtrace::recorder
