#include "preload/hooks/fork_safe_note.h"

#include <pthread.h>

#include <memory>
#include <mutex>

#include "preload/recorder/recorder.h"

namespace gpumemtrace::hooks {
namespace {

// The recorder locks what it keeps before recording starts, and a fork must not copy that lock held.
constinit std::timed_mutex early_mutex;
constinit thread_local bool holds_lock_for_fork = false;

// The wait has a limit, since the lock's holder may be waiting for the thread that forks.
[[gnu::constructor]] void guard_forks() {
  const auto before = [] { holds_lock_for_fork = early_mutex.try_lock_for(std::chrono::seconds(1)); };
  const auto in_parent = [] {
    if (holds_lock_for_fork) early_mutex.unlock();
  };
  pthread_atfork(before, in_parent, [] { std::construct_at(&early_mutex); });
}

}  // namespace

void note_despite_forks(const trace::Event& event) noexcept {
  std::unique_lock lock(early_mutex, std::defer_lock);
  if (!recorder::is_recording()) lock.lock();
  recorder::note(event);
}

}  // namespace gpumemtrace::hooks
