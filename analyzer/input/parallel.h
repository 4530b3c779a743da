// Shares the traces of a job among the processors.
#pragma once
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

namespace gpumemtrace::analyzer {

// Calls `work` with each number below `count`, and `on_progress` from one thread at a time.
inline void for_each_in_parallel(size_t count, const std::function<void(size_t)>& work,
                                 const std::function<void(size_t done, size_t all)>& on_progress) {
  // Each thread holds a whole trace, and a login node is shared.
  constexpr size_t kMostThreads = 8;
  cpu_set_t allowed{};
  const size_t processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t done = 0;
  const auto work_through = [&] {
    for (size_t index = next++; index < count; index = next++) {
      work(index);
      const std::lock_guard lock(mutex);
      if (on_progress) on_progress(++done, count);
    }
  };
  std::vector<std::future<void>> helpers;
  // Where no thread can be had, `get` does the work.
  while (helpers.size() + 1 < std::min({count, processors, kMostThreads}))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work_through));
  work_through();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace gpumemtrace::analyzer
