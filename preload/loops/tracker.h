// Decides when a thread's loops need another sample, and takes it.
#pragma once
#include "preload/loops/follower.h"
#include "preload/stacks/capture.h"

namespace gpumemtrace::loops {

class Tracker {
 public:
  explicit Tracker(stacks::Capture& capture);

  // For the calling thread, as it asks for memory at `place`, or with none as it begins other work. The steps
  // last until its next call, and are null if it has not looked.
  const Steps* follow(stacks::Place place) {
    // Most allocations are one of many in an operation, at a stack that has no loop within that.
    const bool is_at_rest = this_thread_ && this_thread_->follower.is_at_rest_in(job_thread.operation) &&
                            place.stack &&
                            std::atomic_ref(is_straight_[place.stack]).load(std::memory_order_relaxed);
    return is_at_rest || job_thread.works_for ? nullptr : sample(place);
  }

 private:
  struct Thread {
    Follower follower;
    stacks::RunningFrames frames;
    uint64_t fingerprint = 0;  // of those, if it is known
    Steps steps;
  };
  [[gnu::noinline]] HOT_PATH IN_EVERY_STEP const Steps* sample(stacks::Place place);

  static inline constinit thread_local Thread* this_thread_ = nullptr;
  stacks::Capture& capture_;
  CodeCache cache_;
  pthread_key_t thread_key_{};
  std::unique_ptr<bool[], void (*)(void*)> is_straight_;  // by stack
};

}  // namespace gpumemtrace::loops
