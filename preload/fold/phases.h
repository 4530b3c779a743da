// Follows each thread through the calls that the agent reports, to give allocations a phase and an iteration.
#pragma once
#include <optional>

#include "preload/fold/batches.h"
#include "preload/fold/passes.h"
#include "preload/fold/phase_totals.h"
#include "preload/fold/ranges.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::fold {

struct Context {
  int64_t phase = 0;
  trace::Category category = trace::Category::kOther;
  trace::Stage stage = trace::Stage::kNone;
  bool in_operation = false;  // what recurs here is a layer, a weight or a token, and no iteration
  int64_t iteration = 0;
  int64_t pass = 0;  // since this stretch of training or evaluation began

  bool is_part_of_pass() const { return trace::is_part_of_pass(category, stage, in_operation); }
};

class Phases {
 public:
  void advance_to(int64_t time_ns) { totals_.advance_to(time_ns); }
  void apply(const trace::Event& event);
  Context context_of(const trace::Event& request);

  void set_tensor_bytes(int device, int64_t bytes);
  void set_driver_bytes(int device, int64_t bytes) { ranges_.set_driver_bytes(device, bytes); }
  // Returns the allocation's number. For a tensor, `tensor_bytes` is what its device holds with it.
  int64_t count_allocation(const trace::Event& event, int64_t tensor_bytes);
  void follow_site(const trace::Site& site, uint32_t thread) { ranges_.follow_site(site, thread); }

  const trace::Progress& progress() const { return progress_; }
  void take_changes(trace::Rows& out);

 private:
  struct Call {
    const trace::EntryPoint* entry;
    OpenCall totals;
  };
  struct Thread {
    std::vector<Call> calls;
    std::optional<Call> own_loop;  // a hand-written one
    Passes passes;
    trace::Category stretch = trace::Category::kOther;
    int64_t iteration = 0, pass = 0;
    bool is_capturing = false;
  };

  Thread& thread_of(const trace::Event& event) {
    return last_thread_ && last_thread_->first == event.thread ? last_thread_->second : find_thread(event);
  }
  RARE Thread& find_thread(const trace::Event& event);
  void enter(Thread& thread, const trace::Event& event);
  void call_model(Thread& thread, const trace::Event& event);
  void leave(Thread& thread, bool has_returned);
  void begin_backward(Thread& thread);
  void follow_mode(Thread& thread, trace::Category mode);
  int64_t current_phase() const;
  static const Call* governing_call(const Thread& thread);
  static bool is_in_operation(const Thread& thread);

  std::unordered_map<uint32_t, Thread> threads_;
  std::pair<const uint32_t, Thread>* last_thread_ = nullptr;
  PhaseTotals totals_;
  Ranges ranges_;
  Batches batches_;
  DeviceBytes live_;
  trace::Progress progress_;
  int64_t clock_ = 0;
  // Weights are loaded on a pool of threads, which report no calls of their own.
  std::optional<Context> load_;
};

}  // namespace gpumemtrace::fold
