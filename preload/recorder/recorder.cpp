// The recording's life: its start, forks, and its end.
#include "preload/recorder/recorder.h"

#include <unistd.h>

#include <climits>
#include <utility>

#include "cupti/session.h"
#include "preload/recorder/alarm.h"
#include "preload/recorder/cupti_start.h"
#include "preload/recorder/early_calls.h"
#include "preload/recorder/recording.h"
#include "preload/recorder/say.h"
#include "preload/recorder/search_schedule.h"
#include "preload/system/hot_path.h"
#include "preload/system/job_thread.h"
#include "trace/fact_names.h"

namespace gpumemtrace::recorder {
namespace {

constinit std::array<char, PATH_MAX> start_folder{};
constinit std::mutex start_mutex;
constinit std::atomic<bool> start_was_tried{false}, start_was_completed{false};
// CUDA does not work in a fork of a process that has used it, and our threads and locks are not there.
constinit std::atomic<bool> is_late_fork{false};
constinit std::atomic<pid_t> recorded_pid{0};
// Never destroyed, because the job's threads can outlive main.
constinit std::atomic<Recording*> recording{nullptr};

// What comes before the recording, and waits for it.
struct Early {
  EarlyCalls calls;
  std::vector<std::string> notices;
  std::vector<trace::Fact> facts;
};
constinit Early* early = nullptr;  // under start_mutex

void after_fork_in_child() {
  is_late_fork = start_was_tried.load();
  if (Recording* parents = recording.exchange(nullptr)) parents->pipeline().forget_in_child();
}

[[gnu::constructor]] void on_load() {
  const int saved_errno = errno;
  if (!getcwd(start_folder.data(), start_folder.size())) start_folder[0] = '\0';
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  errno = saved_errno;
}

RARE void give_up(const char* cause) noexcept {
  if (Recording* current = recording) {
    current->pipeline().abandon(cause);
  } else {
    say({"cannot record: ", cause});
  }
}

template <class Work>
void guarded(Work work) noexcept {
  int& error_number = job_thread.error_number();
  const int saved_errno = error_number;
  try {
    work();
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  error_number = saved_errno;
}

void at_exit(int status, void*) {
  if (recorded_pid != getpid()) return;
  if (Recording* current = recording) current->monitor().finish();
  guarded(cupti::finish);
  process_ends(status);
}

void start_threads() {
  if (is_late_fork) return;
  const std::lock_guard lock(start_mutex);
  if (start_was_tried.exchange(true)) return;
  auto* fresh = new Recording(Settings::from_environment(start_folder.data()));
  if (early) {
    for (const std::string& text : early->notices) fresh->pipeline().add_notice(text);
    for (const trace::Fact& fact : early->facts) fresh->pipeline().add_fact(fact);
  }
  fresh->start_threads();
  if (early) early->calls.replay([&](const trace::Event& event) { fresh->pipeline().post(event); });
  recorded_pid = getpid();
  recording = fresh;
}

// CUPTI is started only when there is a context, and so a second step.
RARE void start() {
  start_threads();
  if (!recording || start_was_completed.exchange(true)) return;
  Pipeline& pipeline = recording.load()->pipeline();
  if (start_cupti(recording.load()->settings(), pipeline.elapsed_ns(monotonic_ns())))
    pipeline.start_thread("gpumem-cupti", cupti::flush_until_left);
  on_exit(at_exit, nullptr);  // after CUPTI's own handlers are registered, so as to run before them
}

// Returns false, and keeps nothing, if the recording's start is past.
template <class Keep>
bool keep_for_start(Keep keep) noexcept {
  if (recording.load(std::memory_order_relaxed) || is_late_fork) return false;
  const std::lock_guard lock(start_mutex);
  if (start_was_tried) return false;
  guarded([&] {
    if (!early) early = new (std::nothrow) Early;
    if (early) keep(*early);
  });
  return true;
}

template <class Work>
void while_recording(Work work) noexcept {
  Recording* current = recording.load(std::memory_order_acquire);
  if (current && current->pipeline().is_open()) guarded([&] { work(*current); });
}

}  // namespace

void record(trace::Event& event, const void* caller) noexcept {
  if (!start_was_completed.load(std::memory_order_relaxed) && is_request(event)) guarded(start);
  while_recording([&](Recording& current) { current.record(event, caller); });
}

RARE static void record_unusual(TensorReport report, const void* caller) noexcept {
  trace::Event event = report.event(false);
  record(event, caller);
}

HOT_PATH IN_EVERY_STEP void record_tensor(uint64_t address, int64_t change, int64_t reserved_bytes,
                                          int8_t device, const void* caller) noexcept {
  const TensorReport report{address, change, reserved_bytes, job_thread.clock.now_ns(), device};
  if (address == job_thread.workspace) [[unlikely]]
    job_thread.workspace = 0;
  if (address == job_thread.lt_workspace) [[unlikely]]
    job_thread.lt_workspace = 0;
  Recording* current = recording.load(std::memory_order_acquire);
  if (current && start_was_completed && current->takes_plain_tensors(device)) [[likely]] {
    guarded([&] { current->record_plain_tensor(report); });
  } else {
    record_unusual(report, caller);
  }
  alarm.count(change);
}

HOT_PATH IN_EVERY_STEP OuterFrames enter_call() noexcept {
  Recording* current = recording.load(std::memory_order_acquire);
  return current ? current->capture().python().enter_call(job_thread.outer_frames) : OuterFrames{};
}

void follow_loops() noexcept {
  while_recording([](Recording& current) {
    current.follow_loops({}, current.pipeline().elapsed_ns(job_thread.clock.now_ns()));
  });
}

void note(trace::Event event) noexcept {
  event.thread = job_thread.number();
  event.in_backward = job_thread.works_for != 0;
  const int64_t time_ns = std::exchange(event.time_ns, 0);
  if (keep_for_start([&](Early& kept) { kept.calls.add(event); })) return;
  while_recording([&](Recording& current) {
    if (time_ns) event.time_ns = current.pipeline().elapsed_ns(time_ns);
    current.pipeline().post(event);
  });
}

bool is_recording() noexcept {
  Recording* current = recording.load(std::memory_order_acquire);
  return current && current->pipeline().is_open();
}

void with_ledger(const std::function<void(aggregate::Ledger&)>& work) noexcept {
  while_recording([&](Recording& current) {
    current.pipeline().with_ledger([&](aggregate::Ledger& ledger) {
      work(ledger);
      return true;
    });
  });
}

void commit_now() noexcept {
  while_recording([](Recording& current) { current.pipeline().commit_now(); });
}

std::string committed_trace() noexcept {
  std::string path;
  while_recording([&](Recording& current) { path = current.pipeline().committed_trace(); });
  return path;
}

std::string metrics() noexcept {
  std::string text;
  while_recording([&](Recording& current) { text = current.pipeline().metrics(); });
  return text;
}

bool has_lost_events() noexcept {
  Recording* current = recording;
  return current ? current->pipeline().has_lost_events() : start_was_tried.load();
}

void add_notice(const char* text) noexcept {
  // They wait for the recording, since a launcher or a worker that only imports PyTorch must stay silent.
  if (keep_for_start([&](Early& kept) { kept.notices.emplace_back(text); })) return;
  if (!is_recording()) return say({text});
  while_recording([&](Recording& current) { current.pipeline().add_notice(text); });
}

void add_lasting_fact(const char* name, const char* value) noexcept {
  if (keep_for_start([&](Early& kept) { kept.facts.push_back({trace::kNoFailure, name, value}); })) return;
  while_recording([&](Recording& current) { current.pipeline().add_fact({trace::kNoFailure, name, value}); });
}

monitor::Monitor* monitor() noexcept { return is_recording() ? &recording.load()->monitor() : nullptr; }

void context_is_wanted(int device) noexcept {
  if (!recording) guarded(start_threads);
  while_recording([&](Recording& current) { current.notice_device(device); });
}

void context_was_tried() noexcept { guarded(start); }

void before_release() noexcept {
  while_recording([](Recording& current) {
    current.monitor().before_release(current.capture().python().is_shutting_down());
  });
}

void pool_ends(uint64_t pool) noexcept {
  while_recording([&](Recording& current) { current.monitor().activity().pools.forget(pool); });
}

void pool_gave_up(int64_t requested_bytes, int64_t limit_bytes, int64_t free_bytes,
                  const void* caller) noexcept {
  while_recording([&](Recording& current) {
    const int device = driver::current_device();
    trace::Event event{
        .action = trace::Action::kOutOfMemory,
        .device = static_cast<int8_t>(device),
        .backing = trace::Backing::kPool,
        .time_ns = monotonic_ns(),
        .bytes = requested_bytes,
        .detail = static_cast<uint64_t>(current.monitor().activity().pools.note(device, 0).reserved_bytes)};
    record(event, caller);
    if (limit_bytes >= 0 && free_bytes >= 0) search_schedule.note_failure(device, limit_bytes, free_bytes);
  });
}

void cache_gave_up(int64_t requested_bytes, const void* caller) noexcept {
  while_recording([&](Recording& current) {
    const int device = driver::current_device();
    trace::Event event{.action = trace::Action::kOutOfMemory,
                       .device = static_cast<int8_t>(device),
                       .bytes = requested_bytes};
    current.pipeline().with_ledger([&](aggregate::Ledger& ledger) {
      event.detail = ledger.readings().reserved_bytes(device);
      return false;
    });
    current.pipeline().add_fact(trace::lasting_fact("throw_on_cudamalloc_oom", "True"));
    event.time_ns = monotonic_ns();
    record(event, caller);
    // Under a memory fraction the usual error comes first, so the limit is the whole card.
    const std::optional<int64_t> limit = driver::describe_device(device).capacity_bytes,
                                 available = driver::free_bytes();
    if (limit && available) search_schedule.note_failure(device, *limit, *available);
  });
}

void backward_begins(const void* task) noexcept {
  while_recording([&](Recording& current) { current.capture().begin_backward(task); });
  // Activation checkpointing runs a backward pass of its own inside the job's.
  if (job_thread.works_for || !is_recording()) return;
  follow_loops();
  note({.action = trace::Action::kBackward});
}

void backward_continues(const void* task) noexcept {
  while_recording([&](Recording& current) { current.capture().work_on_backward(task); });
}

void cupti_is_called(const void* function, CuptiUse use) noexcept {
  const bool is_other_copy = is_in_another_cupti(function);
  if (is_late_fork || (use == CuptiUse::kQuestion && !is_other_copy)) return;
  const bool must_detach = is_other_copy || use == CuptiUse::kSecondApi;
  void (*const call_driver)() = [] { driver::current_context(); };
  guarded([&] { cupti::stop("stopped for another profiler", must_detach ? call_driver : nullptr); });
}

void process_ends(std::optional<int> exit_status) noexcept {
  if (Recording* current = recording; current && recorded_pid == getpid()) {
    current->monitor().finish();
    current->pipeline().finish(exit_status);
  }
}

}  // namespace gpumemtrace::recorder
