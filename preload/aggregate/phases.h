// Follows each thread through the calls that the agent reports, to give allocations a phase and an iteration.
#pragma once
#include <optional>

#include "preload/aggregate/batches.h"
#include "preload/aggregate/passes.h"
#include "preload/aggregate/phase_totals.h"
#include "preload/aggregate/ranges.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::aggregate {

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
  int64_t iteration_of(const trace::Event& event) { return thread_of(event).iteration; }

  // The device must have had a tensor.
  void lower_tensor_bytes(int device, int64_t bytes) { live_[device] = bytes; }
  void set_driver_bytes(int device, int64_t bytes) { ranges_.set_driver_bytes(device, bytes); }
  // `bytes` is what the tensor's device holds with it.
  void raise_tensor_bytes(const trace::Event& tensor, int64_t bytes);
  // Returns the allocation's number.
  int64_t count_allocation();
  void follow_site(const trace::Site& site, uint32_t thread) { ranges_.follow_site(site, thread); }

  const trace::Progress& progress() const { return progress_; }
  // Forward passes, and the calls of a model that make one token each.
  int64_t model_iterations() const { return progress_.passes + tokens_; }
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
    trace::Category pass_category = trace::Category::kOther;
    int64_t iteration = 0, pass = 0;
    bool is_capturing = false;
  };

  Thread& thread_of(const trace::Event& event) {
    return last_thread_ && last_thread_->first == event.thread ? last_thread_->second : find_thread(event);
  }
  RARE Thread& find_thread(const trace::Event& event);
  [[gnu::noinline]] Context context_in_calls(const trace::Event& request);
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
  DeviceBytes live_;
  Ranges ranges_{live_};
  Batches batches_;
  trace::Progress progress_;
  int64_t clock_ = 0, tokens_ = 0;
  // Weights are loaded on a pool of threads, which report no calls of their own.
  std::optional<Context> load_;
  // Like requests of one thread have one context, until a call begins or ends.
  std::optional<uint32_t> last_key_;
  Context last_context_;
};

}  // namespace gpumemtrace::aggregate
