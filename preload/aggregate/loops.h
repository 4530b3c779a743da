// Counts the iterations of the job's loops, and knows which are open on each thread.
#pragma once
#include <memory>
#include <span>
#include <unordered_map>

#include "preload/aggregate/batches.h"
#include "preload/aggregate/fast_paths.h"
#include "preload/system/hot_path.h"
#include "trace/event.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

// Its moments are counts of the process's allocations until then.
struct OpenLoop {
  const trace::Loop* row = nullptr;  // null beyond the limit on loops
  int64_t run_began = 0, iteration_began = 0, previous_began = 0;
  uint64_t modules = 0, previous_modules = 0;  // hashes of those that allocated in an iteration
  bool has_called_model = false;               // in this iteration
};

class Loops {
 public:
  HOT_PATH void apply(const trace::Event& event, int64_t allocations, int64_t now_ns);
  // For a model's call, a backward pass or an optimizer's step.
  void count_work(const trace::Event& event, int64_t allocations);
  // Returns the loops that it is in, the outermost first.
  std::span<const OpenLoop> count_allocation(const trace::Event& event, int64_t number);

  std::span<const OpenLoop> open_on(uint32_t thread) const;
  // The count of allocations as the thread last called a model.
  int64_t last_model_call_on(uint32_t thread) const;

  void take_changes(trace::Rows& out);

 private:
  struct Loop {
    trace::Loop row;
    Batches marks;
    int64_t largest_input = 0;
    bool changed = true;
  };
  struct Thread {
    std::vector<OpenLoop> open;
    int64_t last_allocation = 0, last_ns = 0, last_model_call = 0;
    const void* last_module = nullptr;
  };

  Thread& thread_of(const trace::Event& event);
  Loop& change(const OpenLoop& open);
  RARE void begin(Thread& thread, const trace::Event& event, int64_t allocations, int64_t now_ns);
  void iterate(OpenLoop& open, int64_t iterations, int64_t allocations, int64_t now_ns);
  void note_ends(const Thread& thread, size_t first);

  std::vector<std::unique_ptr<Loop>> loops_;
  FlatMap<uint64_t, Loop*> by_key_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::pair<const uint32_t, Thread>* last_thread_ = nullptr;
};

}  // namespace gpumemtrace::aggregate
