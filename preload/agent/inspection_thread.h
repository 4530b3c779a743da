// Runs the agent's inspections on a thread of their own, which has none of the job's modes, tracers or signal
// handlers. It is a native one, because gevent and debuggers replace Python's. All of it needs the GIL.
//
// The unwinding that ends a daemon thread passes through these frames, so they have no destructors.
#pragma once
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "preload/agent/python.h"
#include "preload/cpython/gil.h"
#include "preload/system/clock.h"

namespace gpumemtrace::agent {

inline constinit std::atomic<bool> is_inspecting{false};
// Those under way. They free what their nodes have saved without the GIL.
inline constinit std::atomic<int> backward_passes{0};

inline void* run_inspection(void* work) {
  const int state = python.adopt_thread();
  python.decref(python.call(static_cast<Object*>(work), nullptr));
  python.clear_error();
  python.decref(static_cast<Object*>(work));
  cpython::share_gil();
  python.disown_thread(state);
  is_inspecting = false;
  return nullptr;
}

// For a thread that ends the job, since an inspection that is stopped inside PyTorch would abort it.
inline void wait_for_inspection(double seconds) {
  if (!is_inspecting) return;
  const int64_t end = monotonic_ns() + static_cast<int64_t>(seconds * 1e9);
  void* thread = python.release_gil();
  while (is_inspecting && monotonic_ns() < end) usleep(100);
  python.take_gil(thread);
}

inline bool join_within(pthread_t thread, double seconds) {
  constexpr long kSecond = 1'000'000'000, kWatchEvery = 5'000'000;
  for (const int64_t end = monotonic_ns() + static_cast<int64_t>(seconds * kSecond); monotonic_ns() < end;) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    const timespec next{now.tv_sec + (now.tv_nsec + kWatchEvery) / kSecond,
                        (now.tv_nsec + kWatchEvery) % kSecond};
    if (pthread_timedjoin_np(thread, nullptr, &next) == 0) return true;
    cpython::share_gil_if_lost();
  }
  cpython::share_gil();
  return false;
}

// Calls `work` and waits for it, unless another inspection is under way or the job is out of threads. The
// wait has a limit, because a finaliser that runs over there could want a lock that this thread holds.
inline void run_on_own_thread(Object* work, double most_seconds) {
  if (is_inspecting.exchange(true)) return;
  python.incref(work);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t inspector{};
  const bool has_started = pthread_create(&inspector, nullptr, run_inspection, work) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!has_started) {
    python.decref(work);
    is_inspecting = false;
    return;
  }
  void* thread = python.release_gil();
  if (!join_within(inspector, most_seconds + 1)) pthread_detach(inspector);
  python.take_gil(thread);
}

inline void forget_inspection_in_child() {
  is_inspecting = false;
  cpython::share_gil_in_child();
}

}  // namespace gpumemtrace::agent
