#include "preload/loops/tracker.h"

#include <system_error>
#include <utility>

namespace gpumemtrace::loops {

// Zeroed pages cost nothing until their stacks exist.
Tracker::Tracker(stacks::Capture& capture)
    : capture_(capture),
      cache_(capture.python(), capture.tree()),
      is_straight_(static_cast<bool*>(calloc(size_t{2} * stacks::StackTree::kMaxNodes, sizeof(bool))), free) {
  if (!is_straight_) throw std::bad_alloc();
  const int error =
      pthread_key_create(&thread_key_, [](void*) { delete std::exchange(this_thread_, nullptr); });
  if (error) throw std::system_error(error, std::generic_category());
}

const Steps* Tracker::sample(stacks::Place place) {
  if (!cache_.is_usable()) return nullptr;
  if (!this_thread_) pthread_setspecific(thread_key_, this_thread_ = new Thread);
  Thread& thread = *this_thread_;
  const bool has_sampled = capture_.reader().read([&] {
    const auto unmoved = place.frames && place.frames == thread.fingerprint
                             ? thread.frames.outer_first.size()
                             : capture_.python().list_running(job_thread.outer_frames, thread.frames);
    if (unmoved)
      thread.follower.sample(cache_, thread.frames.outer_first, *unmoved, job_thread.operation, thread.steps);
    return unmoved.has_value();
  });
  thread.fingerprint = has_sampled ? place.frames : 0;
  if (has_sampled && place.stack && thread.follower.is_at_rest_in(job_thread.operation))
    std::atomic_ref(is_straight_[place.stack]).store(true, std::memory_order_relaxed);
  return has_sampled ? &thread.steps : nullptr;
}

}  // namespace gpumemtrace::loops
