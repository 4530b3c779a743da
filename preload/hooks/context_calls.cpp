#include "preload/hooks/context_calls.h"

#include <string_view>

#include "preload/hooks/graph_calls.h"
#include "preload/hooks/green_contexts.h"
#include "preload/hooks/used_code.h"
#include "preload/monitor/monitor.h"
#include "preload/recorder/recorder.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::hooks {
namespace {

using trace::Action;
using trace::Backing;

constinit std::array<std::atomic<uint64_t>, monitor::kMostDevices> primary_contexts{};
constinit GreenContexts green_contexts;
// After one, a handle can mean something else.
constinit std::atomic<uint64_t> unloads{0};

bool is_device(int device) { return device >= 0 && device < monitor::kMostDevices; }

void begin_measurement(Call& call, int device, bool is_context) {
  monitor::Monitor* monitor = recorder::monitor();
  call.measured[device] = monitor && monitor->begin_measurement(device, is_context);
}

void measure_other_devices(Call& call) {
  monitor::Monitor* monitor = recorder::monitor();
  for (int device = 0; monitor && device < monitor::kMostDevices; ++device) {
    if (device != call.device && monitor->is_watching(device)) begin_measurement(call, device, false);
  }
}

// Returns whether the cost on the call's own device is known.
bool tell_cost(const Call& call, Backing backing, uint64_t handle, uint64_t context,
               bool is_new_context = false) {
  monitor::Monitor* monitor = recorder::monitor();
  bool is_known = false;
  for (int device = 0; monitor && device < monitor::kMostDevices; ++device) {
    const auto cost = call.measured[device] ? monitor->cost(device, is_new_context) : std::nullopt;
    if (device == call.device) is_known = cost.has_value();
    if (device == call.device && !cost) ++monitor->activity().unmeasured_loads[device];
    if (cost.value_or(0) == 0) continue;
    record(call, {.action = Action::kResize,
                  .space = trace::Space::kMeasured,
                  .device = static_cast<int8_t>(device),
                  .backing = backing,
                  .address = handle,
                  .bytes = cost.value_or(0),
                  .detail = device == call.device ? context : primary_contexts[device].load()});
  }
  return is_known;
}

void tell_if_refused(const Call& call, Backing backing) {
  if (!was_refused(call)) return;
  end_measurements(call);
  record(call, {.action = Action::kRefusal,
                .space = trace::Space::kMeasured,
                .device = static_cast<int8_t>(call.device),
                .backing = backing});
}

void report_load(const Call& call, Backing backing, uint64_t handle) {
  if (!call.status) tell_cost(call, backing, handle, owning_context());
  tell_if_refused(call, backing);
}

// `context` is 0 after a failure.
void report_context(const Call& call, uint64_t context, uint64_t handle) {
  if (context) used_code.add_context(context);
  if (!is_device(call.device)) return;
  // CUPTI starts now, so that what it takes for the context is measured with it.
  recorder::context_was_tried();
  if (context) tell_cost(call, Backing::kContext, handle, context, true);
  tell_if_refused(call, Backing::kContext);
  end_measurements(call);
  if (monitor::Monitor* monitor = recorder::monitor(); monitor && context) monitor->read(call.device);
}

void end_context(const Call& call, uint64_t context) {
  if (call.status || !context) return;
  used_code.end_context();
  record(call, {.action = Action::kContextEnd, .space = trace::Space::kMeasured, .detail = context});
  observe::changed_graph_memory(call);
}

}  // namespace

uint64_t owning_context() noexcept {
  const uint64_t context = driver::current_context();
  const auto device = green_contexts.device_of(context);
  return device ? primary_contexts[*device].load() : context;
}

bool prepare::to_create_context(Call& call, Unused, Unused, int device) noexcept {
  if (!is_device(device) || !driver::is_primary_context_active(device).has_value()) return true;
  recorder::context_is_wanted(device);
  call.device = device;
  begin_measurement(call, device, true);
  return true;
}

bool prepare::to_retain_context(Call& call, Unused, int device) noexcept {
  return driver::is_primary_context_active(device) == true || to_create_context(call, 0, 0, device);
}

bool prepare::to_create_context_v3(Call& call, Unused, Unused, Unused, Unused, int device) noexcept {
  return to_create_context(call, 0, 0, device);
}

bool prepare::to_create_context_v4(Call& call, Unused, Unused, Unused, int device) noexcept {
  return to_create_context(call, 0, 0, device);
}

bool prepare::to_destroy_green_context(Call& call, uint64_t green) noexcept {
  const auto device = green_contexts.device_of(green);
  if (!device) return false;
  recorder::before_release();
  call.device = *device;
  begin_measurement(call, *device, false);
  return true;
}

// With no context, a library is only registered.
RARE bool prepare::to_load(Call& call) noexcept {
  if (!recorder::is_recording() || !driver::current_context()) return false;
  call.device = driver::current_device();
  begin_measurement(call, call.device, false);
  return true;
}

// PyTorch makes 128 at once. A job that makes one for each request must not wait for NVML each time.
bool prepare::to_change_streams(Call& call) noexcept {
  constexpr int64_t kMostMeasured = 256;
  static constinit std::array<std::atomic<int64_t>, monitor::kMostDevices> changes{};
  const int device = recorder::is_recording() ? driver::current_device() : -1;
  return is_device(device) && changes[device]++ < kMostMeasured && to_load(call);
}

bool prepare::to_unload(Call& call) noexcept {
  ++unloads;
  recorder::before_release();
  to_load(call);
  return true;
}

// Loading lazily, the driver only registers it, and NVIDIA's libraries have thousands.
bool prepare::to_load_everywhere(Call& call) noexcept {
  if (!recorder::is_recording() || driver::loads_lazily() || !to_load(call)) return false;
  measure_other_devices(call);
  return true;
}

bool prepare::to_unload_everywhere(Call& call) noexcept {
  to_unload(call);
  measure_other_devices(call);
  return true;
}

HOT_PATH bool prepare::to_use_first(Call& call, uint64_t code) noexcept {
  return used_code.is_new(call.own_api, code, driver::current_context()) && to_load(call);
}

bool prepare::to_use_second(Call& call, Unused, uint64_t code) noexcept { return to_use_first(call, code); }

bool prepare::to_use_third(Call& call, Unused, Unused, uint64_t code) noexcept {
  return to_use_first(call, code);
}

bool prepare::to_get_function(Call& call, Unused, uint64_t module, const char* name) noexcept {
  return name && to_use_first(call, module + std::hash<std::string_view>()(name) + (unloads << 48));
}

void observe::created_context(const Call& call, const uint64_t* context) noexcept {
  if (!call.status) green_contexts.forget(*context);
  report_context(call, call.status ? 0 : *context, 0);
}

// It retains the primary context, which it may be the first to do.
void observe::created_green_context(const Call& call, const uint64_t* green) noexcept {
  if (call.status || !is_device(call.device)) return report_context(call, 0, 0);
  green_contexts.add(*green, call.device);
  primary_contexts[call.device] = driver::active_primary_context(call.device);
  report_context(call, primary_contexts[call.device], *green);
}

void observe::converted_green_context(const Call& call, const uint64_t* context, uint64_t green) noexcept {
  const auto device = green_contexts.device_of(green);
  if (!call.status && device) green_contexts.add(*context, *device);
}

void observe::destroyed_green_context(const Call& call, uint64_t green) noexcept {
  if (call.status) return;
  green_contexts.forget(green);
  if (driver::is_primary_context_active(call.device) == false) return reset_context(call, call.device);
  tell_cost(call, Backing::kContext, green, primary_contexts[call.device]);
}

void observe::retained_context(const Call& call, const uint64_t* context, int device) noexcept {
  if (!call.status && is_device(device)) primary_contexts[device] = *context;
  created_context(call, context);
}

void observe::released_context(const Call& call, int device) noexcept {
  if (!call.status && driver::is_primary_context_active(device) == false) reset_context(call, device);
}

void observe::reset_context(const Call& call, int device) noexcept {
  if (is_device(device)) end_context(call, primary_contexts[device]);
}

void observe::destroyed_context(const Call& call, uint64_t context) noexcept { end_context(call, context); }

void observe::resized_context(const Call& call) noexcept { report_load(call, Backing::kContext, 0); }

void observe::loaded(const Call& call, const uint64_t* handle) noexcept {
  report_load(call, Backing::kCode, call.status ? 0 : *handle);
}

void observe::loaded_lazily(const Call& call) noexcept { report_load(call, Backing::kCode, 0); }

// Unmeasured, it is taken to give back what it was measured to take.
void observe::unloaded(const Call& call, uint64_t handle) noexcept {
  if (call.status || !handle) return;
  if (!tell_cost(call, Backing::kCode, handle, owning_context()))
    record(call, {.action = Action::kFree, .space = trace::Space::kMeasured, .address = handle});
}

}  // namespace gpumemtrace::hooks
