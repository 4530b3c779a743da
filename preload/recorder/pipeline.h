// Carries events to the trace: a queue, a thread that aggregates them, and a thread that writes.
//
// Aggregating never waits for the disk. While a commit is under way, changes add up in the ledger.
#pragma once
#include <functional>
#include <mutex>

#include "preload/aggregate/ledger.h"
#include "preload/recorder/commit_allowance.h"
#include "preload/recorder/early_warning.h"
#include "preload/recorder/event_queue.h"
#include "preload/recorder/metrics.h"
#include "preload/recorder/output.h"
#include "preload/stacks/stack_tree.h"

namespace gpumemtrace::recorder {

class Pipeline {
 public:
  Pipeline(const Settings& settings, stacks::StackTree& stacks, trace::Process process);

  // The object must never be destroyed after these.
  void start_threads();
  void start_thread(const char* name, std::function<void()> body);
  int thread_count() const { return thread_count_; }

  int64_t origin_ns() const { return origin_ns_; }
  int64_t elapsed_ns(int64_t monotonic) const { return monotonic - origin_ns_; }
  bool is_open() const { return !closed_.load(std::memory_order_relaxed); }

  void post(const trace::Event& event) {
    queue_.push(event);
    if (is_memory(event) && event.space != trace::Space::kTensor)
      metrics_.note_driver_change(queue_.pushed());
  }
  void post_with(auto fill) { queue_.push_with(fill); }
  // Aggregates all that has been posted, then gives the ledger to `work` on the calling thread. It returns
  // whether it added anything that should be committed soon.
  void with_ledger(const std::function<bool(aggregate::Ledger&)>& work);
  std::string metrics() { return metrics_.read(queue_.pushed(), queue_.dropped()); }
  void add_device(trace::Device device);
  void add_notice(std::string text);
  void add_fact(trace::Fact fact);

  // Both wait for a limited time, and may be called in a signal handler.
  void commit_now() noexcept;
  void finish(std::optional<int> exit_status) noexcept;

  // Commits, and waits as long as at exit. Empty if the trace lacks something that was posted.
  std::string committed_trace();
  bool has_lost_events() const { return !is_open() || queue_.dropped() > 0; }

  // Ends the recording, with one line on stderr. The job runs on.
  void abandon(const char* cause) noexcept;

  void forget_in_child() noexcept;

 private:
  void aggregate_loop();
  void aggregate_waiting_events();
  RARE void learn_stacks();
  void fill_batch(bool final);
  void fill_heartbeat();
  void write_loop();
  void stage_batch();
  bool commit_staged();
  bool commit_when_possible();
  bool thin_history();

  bool is_commit_older_than(std::chrono::nanoseconds age) const;
  int64_t uncommitted_events() const;
  void set_trouble(std::string cause);
  void report_delay();
  void end_with_loss(std::string_view cause) noexcept;

  // Every event reads these three.
  const int64_t origin_ns_ = monotonic_ns();
  std::atomic<bool> closed_{false};
  const trace::Process process_;
  stacks::StackTree& stacks_;
  Notifier aggregate_notifier_, write_notifier_, commit_notifier_;
  EventQueue queue_;
  Output output_;
  Metrics metrics_{aggregate_notifier_};
  std::optional<EarlyWarning> early_warning_;

  // Whoever holds the mutex is the queue's reader.
  std::mutex ledger_mutex_;
  aggregate::Ledger ledger_;
  std::vector<trace::Frame> new_frames_;
  uint64_t handed_over_ = 0;
  CommitAllowance allowance_;
  bool told_of_full_tree_ = false, told_of_thinning_ = false;

  std::mutex facts_mutex_;
  std::vector<trace::Device> new_devices_;
  std::vector<trace::Notice> new_notices_;
  std::vector<trace::Fact> new_facts_;
  int64_t notice_count_ = 0;
  std::string trouble_;  // why the commit under way was refused

  // The aggregating thread fills the batch and sets the flag; the writing thread empties it and clears the
  // flag.
  trace::Rows batch_;
  uint64_t batch_position_ = 0;
  std::atomic<int64_t> batch_ns_{0};
  std::atomic<bool> batch_is_ready_{false};

  std::atomic<uint64_t> wanted_position_{0}, committed_position_{0};
  std::atomic<int> thread_count_{0};
  std::atomic<bool> finishing_{false};
  std::optional<int> exit_status_;  // set before `finishing_`
};

}  // namespace gpumemtrace::recorder
