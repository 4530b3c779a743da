// What is known of the calling thread. The agent and the hooks both write it.
#pragma once
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <typeinfo>

#include "preload/system/clock.h"
#include "preload/system/outer_frames.h"

namespace gpumemtrace {

// The backward pass that a thread last worked on. A new pass often has the address of the one before.
class BackwardTask {
 public:
  static void count_new() { ++begun_; }
  bool is_current(const void* task) const { return task == task_ && begun_then_ == begun_; }
  void set(const void* task) {
    task_ = task;
    begun_then_ = begun_;
  }

 private:
  static inline constinit std::atomic<uint64_t> begun_{0};
  const void* task_ = nullptr;
  uint64_t begun_then_ = 0;
};

// The outermost model call, step, load or save that a thread is in. `generate` is none: its tokens are a
// loop.
struct OpenOperation {
  uint64_t number = 0;           // among the thread's; 0 while there is none
  const void* caller = nullptr;  // the Python frame; only ever compared
};

struct JobThread {
  uint32_t own_number = 0;
  uint32_t works_for = 0;        // on an autograd thread, the thread that called backward()
  uint32_t operations = 0;       // under way: model calls, steps, loads and so on
  const void* module = nullptr;  // the innermost nn.Module being called
  uint64_t first_node = 0;       // the number of the first node since `module` last changed
  uint64_t running_node = 0;     // on an autograd thread
  const std::type_info* node_type = nullptr;
  uint64_t workspace = 0;     // the block that it last gave to cuBLAS, until another has that address
  uint64_t lt_workspace = 0;  // likewise, for cuBLASLt
  int* errno_place = nullptr;
  OuterFrames outer_frames;
  OpenOperation operation;
  uint64_t operations_begun = 0;
  BackwardTask task;
  QuickClock clock;

  uint32_t number() {
    static constinit std::atomic<uint32_t> count{0};
    if (!own_number) [[unlikely]]
      own_number = ++count;
    return works_for ? works_for : own_number;
  }
  // errno, without a call into the C library.
  int& error_number() {
    if (!errno_place) [[unlikely]]
      errno_place = &errno;
    return *errno_place;
  }
  bool is_in_operation() const { return (operations | works_for) != 0; }
};

inline constinit thread_local JobThread job_thread;

}  // namespace gpumemtrace
