// Starts in a Python that was not given LD_PRELOAD. python/gpumemtrace/notebook/native.py calls these, with
// the GIL.
#include <dlfcn.h>

#include <span>

#include "cupti/session.h"
#include "preload/agent/start.h"
#include "preload/late/rebinding.h"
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

// `torch_extension` is the path of torch._C, or null. Returns whether CUDA's driver was loaded before us.
extern "C" [[gnu::visibility("default")]] bool gpumemtrace_notebook_start_late(const char* torch_extension) noexcept {
  // CUPTI has room for one client, and we have not seen whether another has come.
  cupti::stop("not used after a late start");
  loader::note_late_opening();
  rebind_new_modules();
  is_rebinding = true;
  if (void* extension = torch_extension ? loader::open_loaded(torch_extension) : nullptr)
    agent::start_if_in_torch(extension);
  return loader::open_loaded("libcuda.so.1") != nullptr;
}

// They get the caller's Python stack.
extern "C" [[gnu::visibility("default")]] void gpumemtrace_notebook_adopt(const HeldMemory* all,
                                                                 size_t count) noexcept {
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
extern "C" [[gnu::visibility("default")]] void gpumemtrace_notebook_note_missed(const char* text) noexcept {
  recorder::take_as_said(text);
  recorder::add_notice(text);
}

}  // namespace gpumemtrace::late
