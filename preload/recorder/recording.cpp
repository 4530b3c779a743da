#include "preload/recorder/recording.h"

#include <fmt/format.h>

#include "preload/metadata/torch_check.h"
#include "preload/recorder/stop_signals.h"
#include "preload/system/driver_queries.h"
#include "preload/system/grad_mode.h"
#include "preload/system/job_thread.h"
#include "preload/system/loader.h"

namespace gpumemtrace::recorder {

using trace::Action;
using trace::Backing;
using trace::Space;

namespace {

// What the calling thread is doing as it asks for memory.
struct Requester {
  explicit Requester(stacks::Capture& capture) : place(capture.python_place()) {}

  void sign(trace::Event& event) const {
    event.in_backward = in_backward;
    event.no_grad = no_grad;
    event.thread = place.thread;
    event.stack = place.stack;
    if (event.space == Space::kTensor) sign_tensor(event);
  }

  static void sign_tensor(trace::Event& event) {
    event.in_node = event.in_backward && !job_thread.module;
    event.detail |= (event.in_node ? job_thread.running_node : job_thread.first_node)
                    << trace::kNodeNumberShift;
    if (event.in_node) {
      event.node = job_thread.node_type;
    } else {
      event.module = job_thread.module;
    }
  }

  const stacks::Place place;
  const bool no_grad = grad_mode::is_off(), in_backward = job_thread.works_for != 0;
};

}  // namespace

Recording::Recording(Settings settings)
    : settings_(std::move(settings)),
      capture_(settings_.start_folder),
      pipeline_(settings_, capture_.tree(), describe_this_process(capture_.python().version())),
      monitor_(std::bind_front(&Pipeline::with_ledger, &pipeline_), pipeline_.origin_ns(), settings_.nvml,
               settings_.nvml_seconds) {
  for (const std::string& complaint : settings_.complaints) pipeline_.add_notice(complaint);
  if (const auto& version = capture_.python().version(); version && !capture_.python().is_readable()) {
    pipeline_.add_notice(fmt::format(
        "cannot read the stacks of this Python ({}), so there are no lines, phases, kinds or holders; "
        "CPython 3.8 to 3.14 work",
        *version));
  }
  if (const auto notice = check_torch_hooks()) pipeline_.add_notice(*notice);
  if (!capture_.native().problem().empty()) {
    pipeline_.add_notice("native stacks have one frame only: " + capture_.native().problem());
  }
}

void Recording::start_threads() {
  pipeline_.start_threads();
  if (pipeline_.is_open()) stop_signals::watch(pipeline_);
  sigset_t jobs_mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &jobs_mask);
  pipeline_.start_thread("gpumem-monitor", [this, jobs_mask] { watch_until_the_end(jobs_mask); });
}

// After pthread_exit in main, a process exits on its last thread. If only ours are left, this one does it.
void Recording::watch_until_the_end(const sigset_t& jobs_mask) {
  bool is_left_alone = false;
  monitor_.run([&] {
    stop_signals::deliver_if_stuck();
    is_left_alone = monitor::has_only_threads(pipeline_.thread_count());
    return pipeline_.is_open() && !is_left_alone;
  });
  stop_signals::leave();
  if (!is_left_alone) return;
  pthread_sigmask(SIG_SETMASK, &jobs_mask, nullptr);
  exit(0);
}

void Recording::follow_loops(const stacks::Place& place, int64_t time_ns) {
  const loops::Steps* steps = loops_.follow(place);
  if (!steps) return;
  if (steps->goes_on) {
    pipeline_.post_with([&](trace::Event& event) {
      new (&event) trace::Event{.action = Action::kLoopsGoOn,
                                .thread = job_thread.number(),
                                .time_ns = time_ns,
                                .bytes = steps->iterations,
                                .detail = steps->loops};
    });
  }
  for (trace::Event event : steps->begun) {
    event.thread = job_thread.number();
    event.time_ns = time_ns;
    pipeline_.post(event);
  }
}

void Recording::record_plain_tensor(const TensorReport& report) {
  const bool at_teardown = capture_.python().is_shutting_down();
  const auto fill = [&](trace::Event& event) {
    new (&event) trace::Event(report.event(at_teardown));
    event.time_ns = since_start(report.time_ns);
    event.in_backward = job_thread.works_for != 0;
  };
  if (!report.is_allocation()) return pipeline_.post_with(fill);
  const Requester requester(capture_);
  follow_loops(requester.place, since_start(report.time_ns));
  pipeline_.post_with([&](trace::Event& event) {
    fill(event);
    requester.sign(event);
  });
  recurrences_.count(requester.place.stack);
}

void Recording::record(trace::Event& event, const void* caller) {
  event.time_ns = since_start(event.time_ns);
  event.at_teardown = capture_.python().is_shutting_down();
  if (is_request(event)) {
    notice_device(event.device);
    Requester(capture_).sign(event);
    follow_loops({event.stack}, event.time_ns);
    if (event.space != Space::kTensor || event.action != Action::kAllocate ||
        wants_native_stacks_of_tensors())
      return record_with_native_stack(event, caller);
  }
  post(event);
}

void Recording::record_with_native_stack(trace::Event& event, const void* caller) {
  const bool is_tensor = event.space == Space::kTensor;
  if (!is_tensor || wants_native_stacks_of_tensors()) {
    const stacks::NativePlace native = capture_.native_place(caller, event.stack != trace::kNoStack);
    event.native_stack = native.stack;
    event.in_cache = native.in_cache && !is_tensor && layer_of(event) != trace::Layer::kProcess;
  }
  if (event.action == Action::kRefusal || event.action == Action::kOutOfMemory)
    return preserve_failure(event);
  if (event.space == Space::kDevice && (event.backing == Backing::kPool || event.backing == Backing::kGraph))
    return post_pooled(event);
  post(event);
  if (!is_tensor && event.device != trace::kHost) monitor_.note_growth(event.device);
}

void Recording::post(const trace::Event& event) {
  pipeline_.post(event);
  if (is_request(event) && (event.space == Space::kTensor || event.space == Space::kHost))
    recurrences_.count(event.stack);
}

// Under capture only an address is handed out, so the driver's layer gains nothing.
void Recording::post_pooled(trace::Event event) {
  if (event.backing == Backing::kPool) post(event);
  if (event.device == trace::kHost) return;
  const auto pools = monitor_.activity().pools.note(event.device, event.detail);
  if (pools.has_grown) monitor_.note_growth(event.device);
  if (!event.in_cache) return;
  // With backend:cudaMallocAsync, PyTorch reports no tensors: each is one of these.
  event.space = Space::kTensor;
  event.backing = Backing::kPool;
  event.in_cache = false;
  event.detail = pools.reserved_bytes;
  Requester::sign_tensor(event);
  if (!wants_native_stacks_of_tensors()) event.native_stack = trace::kNoStack;
  post(event);
}

// The error may be the end of the job, and of its machine. A refusal is routine for PyTorch's allocator, and
// can be for others too.
void Recording::preserve_failure(const trace::Event& event) {
  pipeline_.post(event);
  const bool is_refusal = event.action == Action::kRefusal;
  if (is_refusal && (event.in_cache || !refusals_allowance_.has_time())) return;
  const int64_t began_ns = monotonic_ns();
  if (event.device != trace::kHost) monitor_.read_at_failure(event.device);
  pipeline_.commit_now();
  if (is_refusal) refusals_allowance_.spend_since(began_ns);
}

void Recording::notice_device(int device) {
  if (device < 0 || device >= std::ssize(known_devices_)) return;
  if (!known_devices_[device].load(std::memory_order_relaxed)) add_device(device);
}

void Recording::add_device(int device) {
  if (known_devices_[device].exchange(true)) return;
  pipeline_.add_device(driver::describe_device(device));
  monitor_.watch(device);
  plain_devices_[device] = !wants_native_stacks_of_tensors();
}

}  // namespace gpumemtrace::recorder
