// What hooks call. Nothing here throws, changes errno, takes the GIL or waits without a limit.
//
// Recording starts with the first context or allocation, so a process that only inherits LD_PRELOAD gets no
// thread and no file.
#pragma once
#include <functional>
#include <optional>
#include <string>

#include "preload/system/outer_frames.h"
#include "trace/event.h"

namespace gpumemtrace::aggregate {
class Ledger;
}

namespace gpumemtrace::monitor {
class Monitor;
}

namespace gpumemtrace::recorder {

// The event's time is monotonic, and the event is changed. `caller` is the return address of the hooked call.
void record(trace::Event& event, const void* caller) noexcept;

// PyTorch's allocator has handed out a block, or with a negative `change` taken one back.
void record_tensor(uint64_t address, int64_t change, int64_t reserved_bytes, int8_t device,
                   const void* caller) noexcept;

// With the GIL, as a watched call begins. When it returns, the thread's `outer_frames` must become the
// result.
OuterFrames enter_call() noexcept;

// Before a model call, a step or a backward pass is noted, so that it counts in the right iteration.
void follow_loops() noexcept;

// For the events that are not about memory. Until recording starts they are kept, within a bound. Their
// time is monotonic, or 0 for that of the event before.
void note(trace::Event event) noexcept;

// These do nothing unless the process is being recorded.
bool is_recording() noexcept;
void with_ledger(const std::function<void(aggregate::Ledger&)>& work) noexcept;
void commit_now() noexcept;
// Commits, and waits for longer. The trace's path, or nothing if that failed.
std::string committed_trace() noexcept;
// See Metrics::read.
std::string metrics() noexcept;

// Whether events were dropped, or the recording has stopped.
bool has_lost_events() noexcept;

// One line on stderr, and in the trace. Until recording starts it is kept.
void add_notice(const char* text) noexcept;

// What holds for the whole process, and needs no inventory. It is kept likewise.
void add_lasting_fact(const char* name, const char* value) noexcept;

// Null unless the process is being recorded.
monitor::Monitor* monitor() noexcept;

// Before and after a call that makes a context.
void context_is_wanted(int device) noexcept;
void context_was_tried() noexcept;

// Before a call that may give device memory back, and before one that destroys a stream-ordered pool.
void before_release() noexcept;
void pool_ends(uint64_t pool) noexcept;

// PyTorch's allocator ran out of memory under backend:cudaMallocAsync. The last two sizes may be negative.
void pool_gave_up(int64_t requested_bytes, int64_t limit_bytes, int64_t free_bytes,
                  const void* caller) noexcept;

// Its native allocator did so under throw_on_cudamalloc_oom, without giving its cache back first.
void cache_gave_up(int64_t requested_bytes, const void* caller) noexcept;

// `task` names one backward pass.
void backward_begins(const void* task) noexcept;
void backward_continues(const void* task) noexcept;

// The job is about to call a function of some copy of CUPTI. The second API begins with cuptiSubscribe_v2.
enum class CuptiUse { kQuestion, kFirstApi, kSecondApi };
void cupti_is_called(const void* function, CuptiUse use) noexcept;

// Safe in a signal handler and in a child of vfork.
void process_ends(std::optional<int> exit_status) noexcept;

}  // namespace gpumemtrace::recorder
