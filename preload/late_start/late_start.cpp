// Starts in a Python that was not given LD_PRELOAD. python/gpumemtrace/notebook/native.py calls these, with
// the GIL.
#include <algorithm>
#include <span>

#include "cupti/session.h"
#include "preload/agent/start.h"
#include "preload/hooks/rebinding.h"
#include "preload/hooks/used_code.h"
#include "preload/recorder/recorder.h"
#include "preload/recorder/say.h"
#include "preload/system/clock.h"
#include "preload/system/loader.h"

namespace gpumemtrace::late {
namespace {

// What PyTorch's allocator already holds.
struct HeldMemory {
  int64_t is_segment, device, address, bytes, reserved_bytes;
};

// An operation, so that its many blocks are not taken for the iterations of a leak.
constexpr trace::EntryPoint kEarlierWork{"before recording", trace::Category::kOther,
                                         trace::Role::kOperation};

// A driver's block is the cache's if its caller is in this library.
const void* address_in_allocator() {
  for (const loader::Module& module : loader::modules()) {
    if (module.name_starts_with("libc10_cuda")) return reinterpret_cast<const void*>(module.begin);
  }
  return nullptr;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// `torch_extension` is the path of torch._C, or null. Returns why it has changed nothing, or else null.
const char* gpumemtrace_notebook_start_late(const char* torch_extension) noexcept try {
  const auto is_another_copy = [](const loader::Module& module) {
    return module.name_starts_with("libgpumemtrace.so") && module.base != loader::own_module().base;
  };
  if (std::ranges::any_of(loader::modules(), is_another_copy))
    return "another version of gpumemtrace is loaded in it";
  loader::note_late_opening();
  // Through that, we hear of every later import.
  if (!can_rebind_dlsym_of(loader::symbol(loader::past_us(), "Py_GetVersion")))
    return "another tool has taken over its loading of libraries";
  // CUPTI has room for one client, and we have not seen whether another has come.
  cupti::stop("not used after a late start");
  hooks::used_code.expect_several_contexts();  // nor which contexts it has made
  rebind_new_modules();
  is_rebinding = true;
  if (void* extension = torch_extension ? loader::open_loaded(torch_extension) : nullptr)
    agent::start_if_in_torch(extension);
  return nullptr;
} catch (const std::bad_alloc&) {
  return "the host has no memory left";
}

bool gpumemtrace_notebook_has_driver() noexcept { return loader::open_loaded("libcuda.so.1") != nullptr; }

// They get the caller's Python stack.
void gpumemtrace_notebook_adopt(const HeldMemory* all, size_t count) noexcept {
  const void* allocator = address_in_allocator();
  recorder::note({.action = trace::Action::kEnter, .entry = &kEarlierWork});
  for (const HeldMemory& held : std::span(all, count)) {
    trace::Event event{.space = held.is_segment ? trace::Space::kDevice : trace::Space::kTensor,
                       .device = static_cast<int8_t>(held.device),
                       .time_ns = monotonic_ns(),
                       .address = static_cast<uint64_t>(held.address),
                       .bytes = held.bytes,
                       .detail = static_cast<uint64_t>(held.is_segment ? 0 : held.reserved_bytes)};
    if (held.is_segment) event.api = "cudaMalloc";
    recorder::record(event, allocator);
  }
  recorder::note({.action = trace::Action::kReturn});
}

// For the trace alone: the caller shows it, since a notebook may hide stderr.
void gpumemtrace_notebook_note_missed(const char* text) noexcept {
  recorder::take_as_said(text);
  recorder::add_notice(text);
}
}
#pragma GCC visibility pop

}  // namespace gpumemtrace::late
