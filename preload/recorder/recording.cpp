#include "preload/recorder/recording.h"

#include <fmt/format.h>

#include "preload/recorder/driver_queries.h"
#include "preload/system/job_thread.h"
#include "preload/system/loader.h"

namespace gpumemtrace::recorder {

using trace::Action;

Recording::Recording(Settings settings)
    : settings_(std::move(settings)),
      capture_(settings_.start_folder),
      pipeline_(settings_, capture_.tree(), describe_this_process(capture_.python().version())) {
  if (const auto& version = capture_.python().version(); version && !capture_.python().is_readable()) {
    pipeline_.add_notice(
        fmt::format("cannot read the stacks of this Python ({}), so allocations get no lines; "
                    "CPython 3.8 to 3.14 work",
                    *version));
  }
  if (!capture_.native().problem().empty()) {
    pipeline_.add_notice("native stacks have one frame only: " + capture_.native().problem());
  }
}

void Recording::record(trace::Event event, const void* caller) {
  event.time_ns = std::max<int64_t>(0, pipeline_.elapsed_ns(event.time_ns));
  event.at_teardown = capture_.python().is_shutting_down();
  if (is_request(event)) {
    notice_device(event.device);
    if (event.action != Action::kRefusal) add_stacks(event, caller);
  }
  pipeline_.post(event);
  if (event.action == Action::kAllocate && event.space == trace::Space::kTensor) {
    recurrences_.count(event.stack, pipeline_.take_growth_alert());
  }
  // The error may be the end of the job, and of its machine.
  if (event.action == Action::kOutOfMemory) pipeline_.commit_now();
}

void Recording::add_stacks(trace::Event& event, const void* caller) {
  const stacks::Place place = capture_.python_place();
  event.stack = place.stack;
  event.thread = place.thread;
  event.in_backward = job_thread.works_for != 0;
  event.no_grad = job_thread.is_without_grad();
  const bool is_tensor = event.space == trace::Space::kTensor;
  if (is_tensor) event.module = job_thread.module;
  if (is_tensor && !settings_.native) return;
  const stacks::NativePlace native = capture_.native_place(caller, place.stack != trace::kNoStack);
  event.native_stack = native.stack;
  event.in_cache = native.in_cache && !is_tensor;
}

void Recording::notice_device(int device) {
  if (device < 0 || device >= std::ssize(known_devices_)) return;
  if (known_devices_[device].load(std::memory_order_relaxed) || known_devices_[device].exchange(true)) return;
  pipeline_.add_device(describe_device(device));
}

}  // namespace gpumemtrace::recorder
