// The recording's life: its start, forks, and its end.
#include "preload/recorder/recorder.h"

#include <unistd.h>

#include <climits>

#include "cupti/session.h"
#include "preload/recorder/cupti_start.h"
#include "preload/recorder/early_calls.h"
#include "preload/recorder/recording.h"
#include "preload/system/job_thread.h"

namespace gpumemtrace::recorder {
namespace {

constinit std::array<char, PATH_MAX> start_folder{};
constinit std::mutex start_mutex;
constinit std::atomic<bool> start_was_tried{false};
// CUDA does not work in a fork of a process that has used it, and our threads and locks are not there.
constinit std::atomic<bool> is_late_fork{false};
constinit std::atomic<pid_t> recorded_pid{0};
// Never destroyed, because the job's threads can outlive main.
constinit std::atomic<Recording*> recording{nullptr};
constinit EarlyCalls* early_calls = nullptr;  // under start_mutex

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

template <class Work>
void guarded(Work work) noexcept {
  const int saved_errno = errno;
  try {
    work();
  } catch (const std::exception& error) {
    if (Recording* current = recording) {
      current->pipeline().abandon(error.what());
    } else {
      say("cannot record: ", error.what());
    }
  }
  errno = saved_errno;
}

void at_exit(int status, void*) {
  if (recorded_pid != getpid()) return;
  guarded(cupti::finish);
  process_ends(status);
}

void start() {
  if (is_late_fork) return;
  {
    const std::lock_guard lock(start_mutex);
    if (start_was_tried.exchange(true)) return;
    auto* fresh = new Recording(Settings::from_environment(start_folder.data()));
    fresh->pipeline().start_threads();
    if (early_calls) early_calls->replay([&](const trace::Event& event) { fresh->pipeline().post(event); });
    recorded_pid = getpid();
    recording = fresh;
  }
  start_cupti(recording.load()->settings(), recording.load()->pipeline().elapsed_ns(monotonic_ns()));
  on_exit(at_exit, nullptr);  // after CUPTI's own handlers are registered, so as to run before them
}

template <class Work>
void while_recording(Work work) noexcept {
  Recording* current = recording.load(std::memory_order_acquire);
  if (current && current->pipeline().is_open()) guarded([&] { work(*current); });
}

}  // namespace

void record(trace::Event event, const void* caller) noexcept {
  if (!recording.load(std::memory_order_relaxed) && is_request(event)) guarded(start);
  while_recording([&](Recording& current) { current.record(event, caller); });
}

void note(trace::Event event) noexcept {
  event.thread = job_thread.number();
  event.in_backward = job_thread.works_for != 0;
  if (!recording.load(std::memory_order_relaxed) && !is_late_fork) {
    const std::lock_guard lock(start_mutex);
    if (!start_was_tried) {
      return guarded([&] {
        if (!early_calls) early_calls = new (std::nothrow) EarlyCalls;
        if (early_calls) early_calls->add(event);
      });
    }
  }
  while_recording([&](Recording& current) { current.pipeline().post(event); });
}

bool is_recording() noexcept {
  Recording* current = recording.load(std::memory_order_acquire);
  return current && current->pipeline().is_open();
}

void with_ledger(const std::function<void(fold::Ledger&)>& work) noexcept {
  while_recording([&](Recording& current) { current.pipeline().with_ledger(work); });
}

void commit_now() noexcept {
  while_recording([](Recording& current) { current.pipeline().commit_now(); });
}

void add_notice(const char* text) noexcept {
  if (!is_recording()) return say(text);
  while_recording([&](Recording& current) { current.pipeline().add_notice(text); });
}

void context_created(int device) noexcept {
  if (!recording) guarded(start);
  while_recording([&](Recording& current) { current.notice_device(device); });
}

void backward_begins(const void* task) noexcept {
  while_recording([&](Recording& current) { current.capture().begin_backward(task); });
  // Activation checkpointing runs a backward pass of its own inside the job's.
  if (!job_thread.works_for && is_recording()) note({.action = trace::Action::kBackward});
}

void backward_continues(const void* task) noexcept {
  while_recording([&](Recording& current) { current.capture().work_on_backward(task); });
}

void another_cupti_client_arrives() noexcept {
  if (!is_late_fork) guarded([] { cupti::stop("stepped aside for another profiler"); });
}

void process_ends(std::optional<int> exit_status) noexcept {
  if (Recording* current = recording; current && recorded_pid == getpid())
    current->pipeline().finish(exit_status);
}

}  // namespace gpumemtrace::recorder
