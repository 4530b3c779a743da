#include "preload/recorder/pipeline.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>

#include <csignal>
#include <thread>
#include <utility>

#include "cupti/session.h"
#include "preload/recorder/say.h"
#include "preload/recorder/search_schedule.h"
#include "preload/recorder/stop_signals.h"
#include "trace/fact_names.h"

namespace gpumemtrace::recorder {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr size_t kQueueCapacity = 1 << 15;
constexpr nanoseconds kQueueTimeout = 1s;

// Together with a commit's own time, these keep the trace within 250 ms of the job.
constexpr nanoseconds kAggregateEvery = 50ms, kCommitEvery = 140ms;
constexpr nanoseconds kIdleCommitEvery = trace::kHeartbeat;
constexpr nanoseconds kSlowCommit = 250ms, kLongestFailureWait = 1s, kLongestExitWait = 10s;
// Trouble that passes sooner loses nothing, and is not worth a line.
constexpr nanoseconds kRetryEvery = 1s, kLongestUntoldDelay = 10s;
constexpr const char* kStalled =
    "the trace's file system does not answer, or another program has locked the trace";

}  // namespace

Pipeline::Pipeline(const Settings& settings, stacks::StackTree& stacks, trace::Process process)
    : process_(std::move(process)),
      stacks_(stacks),
      queue_(kQueueCapacity, kQueueTimeout, aggregate_notifier_),
      output_(settings),
      ledger_(settings.full) {
  if (!settings.quiet) early_warning_.emplace(settings);
}

void Pipeline::start_threads() {
  start_thread("gpumem-events", [this] { aggregate_loop(); });
  start_thread("gpumem-write", [this] { write_loop(); });
  if (early_warning_)
    start_thread("gpumem-warn", [this] { early_warning_->run([this] { return !closed_ && !finishing_; }); });
}

// It inherits a full mask, so that the job's signals go to the job's threads.
void Pipeline::start_thread(const char* name, std::function<void()> body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([this, name, body = std::move(body)] {
      ++thread_count_;
      prctl(PR_SET_NAME, name);
      // It gets the same share of a core, but never takes one from the job by waking up.
      if (const sched_param none{}; sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &none);
      try {
        body();
      } catch (const std::exception& error) {
        abandon(error.what());
      }
      --thread_count_;
    }).detach();
  } catch (const std::exception& error) {
    abandon(error.what());
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Pipeline::add_device(trace::Device device) {
  metrics_.add_device(device);
  const std::lock_guard lock(facts_mutex_);
  new_devices_.push_back(std::move(device));
}

void Pipeline::add_notice(std::string text) {
  const std::lock_guard lock(facts_mutex_);
  new_notices_.push_back({++notice_count_, std::move(text)});
}

void Pipeline::add_fact(trace::Fact fact) {
  const std::lock_guard lock(facts_mutex_);
  new_facts_.push_back(std::move(fact));
}

void Pipeline::commit_now() noexcept {
  const uint64_t position = queue_.pushed();
  uint64_t wanted = wanted_position_;
  while (wanted < position && !wanted_position_.compare_exchange_weak(wanted, position)) {
  }
  aggregate_notifier_.notify();
  write_notifier_.notify();
  // A search for a batch size can fail thousands of times while the disk is stuck.
  commit_notifier_.wait(kLongestFailureWait, [&] {
    return closed_ || committed_position_ >= position || is_commit_older_than(kLongestFailureWait);
  });
}

std::string Pipeline::committed_trace() {
  queue_.push({.action = trace::Action::kMark});
  const uint64_t position = queue_.pushed();
  commit_now();
  commit_notifier_.wait(kLongestExitWait, [&] { return closed_ || committed_position_ >= position; });
  return committed_position_ >= position ? output_.path() : "";
}

void Pipeline::with_ledger(const std::function<bool(aggregate::Ledger&)>& work) {
  {
    const std::lock_guard lock(ledger_mutex_);
    aggregate_waiting_events();
    if (!work(ledger_)) return;
  }
  // A mark in the queue, so that what was added is committed like an event.
  queue_.push({.action = trace::Action::kMark});
}

void Pipeline::finish(std::optional<int> exit_status) noexcept {
  if (!finishing_) exit_status_ = exit_status;
  finishing_ = true;
  aggregate_notifier_.notify();
  write_notifier_.notify();
  const nanoseconds limit = is_commit_older_than(kLongestExitWait) ? kLongestFailureWait : kLongestExitWait;
  if (!commit_notifier_.wait(limit, [&] { return closed_.load(); })) end_with_loss(kStalled);
}

// Closing a file waits for its server. If it stays open and the job is killed, the trace seems to run until
// the child ends, and readers may have to take a copy.
void Pipeline::forget_in_child() noexcept {
  if (!is_commit_older_than(kSlowCommit)) output_.forget_in_child();
}

bool Pipeline::is_commit_older_than(nanoseconds age) const {
  return batch_is_ready_ && nanoseconds(monotonic_ns() - batch_ns_) > age;
}

int64_t Pipeline::uncommitted_events() const {
  const uint64_t committed = committed_position_;
  return static_cast<int64_t>(queue_.pushed() - committed) + queue_.dropped();
}

void Pipeline::end_with_loss(std::string_view cause) noexcept {
  if (closed_.exchange(true)) return;
  say({cause, ". Events lost: ", fmt::format_int(uncommitted_events()).c_str(),
       ". The job is not affected."});
  commit_notifier_.notify();
}

void Pipeline::report_delay() {
  std::unique_lock lock(facts_mutex_);
  const std::string cause = trouble_.empty() ? kStalled : trouble_;
  lock.unlock();
  say({cause, ". Events lost unless that passes: ", fmt::format_int(uncommitted_events()).c_str(),
       " so far. The job is not affected."});
}

void Pipeline::abandon(const char* cause) noexcept {
  if (closed_.exchange(true)) return;
  say({cause, ". Recording has stopped; the job is not affected."});
  commit_notifier_.notify();
}

void Pipeline::aggregate_loop() {
  bool told_of_delay = false;
  int64_t late_passes = 0;
  while (!closed_) {
    const bool final = finishing_;
    std::unique_lock lock(ledger_mutex_);
    aggregate_waiting_events();
    metrics_.publish(ledger_, queue_.popped());
    bool has_backlog = ledger_.has_backlog();
    const auto is_urgent = [&] { return finishing_ || wanted_position_ > handed_over_ || has_backlog; };
    const nanoseconds interval = queue_.popped() > handed_over_ ? kCommitEvery : kIdleCommitEvery;
    if (!batch_is_ready_ && (is_urgent() || nanoseconds(monotonic_ns() - batch_ns_) >= interval)) {
      batch_ns_ = monotonic_ns();
      is_urgent() || allowance_.has_room(batch_ns_) ? fill_batch(final) : fill_heartbeat();
      batch_is_ready_ = true;
      write_notifier_.notify();
      if (final) return;
      has_backlog = false;
    }
    lock.unlock();
    // A job that was suspended in a commit wakes up with an old one.
    late_passes = is_commit_older_than(kLongestUntoldDelay) ? late_passes + 1 : 0;
    if (late_passes > kRetryEvery / kAggregateEvery && !finishing_ && !std::exchange(told_of_delay, true))
      report_delay();
    aggregate_notifier_.wait(kAggregateEvery, [&] {
      return queue_.pushed() - queue_.popped() >= kQueueCapacity / 8 || (is_urgent() && !batch_is_ready_) ||
             metrics_.is_wanted();
    });
  }
}

void Pipeline::aggregate_waiting_events() {
  queue_.pop_all([&](const trace::Event& event) {
    if (!ledger_.knows(std::max(event.stack, event.native_stack))) learn_stacks();
    ledger_.apply(event);
  });
  if (ledger_.take_growth_alert()) search_schedule.note_doubled_site();
}

void Pipeline::learn_stacks() {
  std::vector<trace::Stack> stacks;
  stacks_.take_new(new_frames_, stacks);
  ledger_.add_stacks(stacks);
}

void Pipeline::fill_batch(bool final) {
  if (stacks_.is_full() && !std::exchange(told_of_full_tree_, true)) {
    add_notice("the job has too many different stacks, so new ones are cut short");
  }
  for (const char* notice : ledger_.take_notices()) add_notice(notice);
  batch_ = {};
  batch_.process = process_;
  ledger_.take_changes(final, batch_);
  metrics_.publish(batch_);
  batch_.frames = std::exchange(new_frames_, {});
  batch_.process.duration_ns = elapsed_ns(monotonic_ns());
  batch_.process.dropped_events = queue_.dropped();
  batch_.process.exited = final;
  if (final) batch_.process.exit_status = exit_status_;
  {
    const std::lock_guard lock(facts_mutex_);
    batch_.devices = std::exchange(new_devices_, {});
    batch_.notices = std::exchange(new_notices_, {});
    for (trace::Fact& fact : std::exchange(new_facts_, {})) batch_.facts.push_back(std::move(fact));
  }
  if (stop_signals::has_one_come()) batch_.facts.push_back(trace::lasting_fact("told_to_stop", "yes"));
  batch_position_ = handed_over_ = queue_.popped();
  allowance_.spend(batch_, batch_ns_);
}

// While the figures wait, the trace still shows that the job lives, and how near its host is to running out.
void Pipeline::fill_heartbeat() {
  batch_.process.duration_ns = elapsed_ns(monotonic_ns());
  ledger_.readings().list_host(batch_);
}

void Pipeline::write_loop() {
  bool has_end = false, has_noted_signal = false;
  const auto has_new_signal = [&] { return !has_noted_signal && stop_signals::has_one_come(); };
  while (!closed_) {
    write_notifier_.wait(kIdleCommitEvery, [&] { return batch_is_ready_ || has_new_signal(); });
    // The thread that the signal has interrupted may hold a lock that the next batch needs.
    if (has_new_signal()) {
      has_noted_signal = true;
      output_.commit_fact(trace::lasting_fact("told_to_stop", "yes"));
    }
    if (!batch_is_ready_) continue;
    if (batch_.process.exited) cupti::finish();
    if (early_warning_) early_warning_->count(batch_);
    stage_batch();
    if (!commit_when_possible()) return;
    if (early_warning_) early_warning_->set_trace(output_.path());
    has_end = batch_.process.exited;
    if (has_end) {
      output_.close(batch_.process);
      closed_ = true;
    }
    committed_position_ = batch_position_;
    batch_is_ready_ = false;
    commit_notifier_.notify();
    aggregate_notifier_.notify();
  }
  if (!has_end) output_.note_stop("the recorder gave up, and the job's stderr says why");
}

void Pipeline::stage_batch() {
  cupti::take_changes(batch_);
  output_.stage(batch_);
}

// History is thinned within the commit, so the file is never too large.
bool Pipeline::commit_staged() {
  while (!output_.has_room() && thin_history()) stage_batch();
  return output_.commit();
}

// Changes add up in the ledger meanwhile, so a disk that has room again gets all that it missed. Returns
// false if the job has ended first.
bool Pipeline::commit_when_possible() {
  for (bool is_last_try = finishing_; !commit_staged(); output_.stage_again()) {
    if (output_.is_deleted()) committed_position_ = 0;
    trace::Process process{.duration_ns = elapsed_ns(monotonic_ns()),
                           .exited = is_last_try,
                           .dropped_events = uncommitted_events()};
    if (is_last_try) process.exit_status = exit_status_;
    output_.note_loss(process);
    if (is_last_try) end_with_loss(output_.trouble());
    if (closed_) return false;
    set_trouble(output_.trouble());
    is_last_try = write_notifier_.wait(kRetryEvery, [&] { return finishing_.load(); });
  }
  set_trouble("");
  return true;
}

void Pipeline::set_trouble(std::string cause) {
  const std::lock_guard lock(facts_mutex_);
  trouble_ = std::move(cause);
}

bool Pipeline::thin_history() {
  const std::lock_guard lock(ledger_mutex_);
  if (!ledger_.thin()) {
    stacks_.close();
    return false;
  }
  if (!std::exchange(told_of_thinning_, true))
    add_notice(
        "history was thinned to fit --max-size, or what a trace may hold; peaks, failures and growth stay "
        "exact");
  fill_batch(batch_.process.exited);
  return true;
}

}  // namespace gpumemtrace::recorder
