// Hooks on PyTorch, by the mangled names of functions that its libraries call through the GOT.
#include <string_view>

#include "preload/aggregate/refusals.h"
#include "preload/hooks/allocator_message.h"
#include "preload/hooks/call.h"
#include "preload/hooks/forward.h"
#include "preload/recorder/metrics.h"
#include "preload/recorder/recorder.h"
#include "preload/system/hot_path.h"
#include "preload/system/job_thread.h"
#include "preload/system/node_numbers.h"

namespace gpumemtrace::hooks {
namespace {

using trace::Action;

// c10::Device
struct Device {
  int8_t type, index;
  bool is_cuda() const { return type == 1; }
};

// c10::reportMemoryUsageToProfiler. The caching allocator calls it under its lock for each block that it
// hands out or takes back, whether or not a profiler is on.
[[gnu::always_inline]] inline void report_usage(Forward& forward, const void* caller, void* block,
                                                int64_t change, int64_t allocated, int64_t reserved,
                                                Device device) {
  if (device.is_cuda()) [[likely]] {
    recorder::Metrics::set_allocator_totals(device.index, allocated, reserved);
    recorder::record_tensor(reinterpret_cast<uint64_t>(block), change, reserved, device.index, caller);
  }
  if (auto* original = forward.from<void(void*, int64_t, int64_t, int64_t, Device)>(caller)) {
    original(block, change, allocated, reserved, device);
  }
}

// c10::reportOutOfMemoryToProfiler, called just before the error is thrown.
void report_failure(Forward& forward, const void* caller, int64_t requested, int64_t allocated,
                    int64_t reserved, Device device) {
  if (device.is_cuda()) {
    trace::Event event{.action = Action::kOutOfMemory,
                       .device = device.index,
                       .time_ns = monotonic_ns(),
                       .bytes = requested,
                       .detail = static_cast<uint64_t>(reserved)};
    recorder::record(event, caller);
  }
  if (auto* original = forward.from<void(int64_t, int64_t, int64_t, Device)>(caller)) {
    original(requested, allocated, reserved, device);
  }
}

// c10::SourceLocation, which is passed on the stack.
struct SourceLocation {
  const char *function, *file;
  uint32_t line;
};

// c10::Error's constructor, which is the only sign of three failures. `message` is a std::string, whose first
// word is its text.
void make_error(Forward& forward, const void* caller, void* error, SourceLocation where,
                const char** message) {
  const std::string_view text = *message;
  if (where.file && std::string_view(where.file).ends_with("CUDAMallocAsyncAllocator.cpp")) {
    // That allocator reports nothing, and under a memory fraction it fails without a call to CUDA.
    if (const int64_t requested = size_after(text, "\nRequested"); requested >= 0)
      recorder::pool_gave_up(requested, size_after(text, "\nPyTorch limit"), size_after(text, "\nFree"),
                             caller);
  } else if (text.starts_with("CUDA out of memory. Allocation was preemptively rejected")) {
    // With throw_on_cudamalloc_oom, the native allocator does neither.
    if (const int64_t requested = size_after(text, "Requested size"); requested >= 0)
      recorder::cache_gave_up(requested, caller);
  } else if (text.starts_with("CUDA error: out of memory")) {
    // Any of CUDA's hundreds of functions can fail so, and few are hooked.
    record_refusal(aggregate::kUnnamedCall, caller);
  }
  forward.from<void(void*, SourceLocation, const char**)>(caller)(error, where, message);
}

// Engine::compute_dependencies, on the thread that called backward().
void plan_backward(Forward& forward, const void* caller, void* engine, void* root, void* task,
                   uint64_t depth) {
  recorder::backward_begins(task);
  forward.from<void(void*, void*, void*, uint64_t)>(caller)(engine, root, task, depth);
}

// Engine::evaluate_function, on whichever thread runs a node. `task` is a shared_ptr, whose first word is
// its pointer.
void run_node(Forward& forward, const void* caller, void* engine, void** task, void* node, void* inputs,
              void* queue) {
  if (!job_thread.task.is_current(*task)) [[unlikely]]
    recorder::backward_continues(*task);
  job_thread.running_node = node_numbers::of(node);
  job_thread.node_type = node_numbers::type_of(node);
  forward.from<void(void*, void**, void*, void*, void*)>(caller)(engine, task, node, inputs, queue);
}

}  // namespace

#define EXPORT_HOOK(symbol, hook, parameters, ...)                                 \
  extern "C" IN_EVERY_STEP [[gnu::visibility("default")]] void symbol parameters { \
    static constinit Forward forward{#symbol};                                     \
    hook(forward, __builtin_return_address(0), __VA_ARGS__);                       \
  }

#define EXPORT_REPORTS(usage, failure)                                                                     \
  EXPORT_HOOK(usage, report_usage,                                                                         \
              (void* block, int64_t change, int64_t used, int64_t reserved, Device device), block, change, \
              used, reserved, device)                                                                      \
  EXPORT_HOOK(failure, report_failure, (int64_t requested, int64_t used, int64_t reserved, Device device), \
              requested, used, reserved, device)

EXPORT_REPORTS(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
               _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE)
// PyTorch 1.13 has signed totals.
EXPORT_REPORTS(_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE,
               _ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE)

#define EXPORT_ERROR(symbol)                                                                               \
  EXPORT_HOOK(symbol, make_error, (void* error, SourceLocation where, const char** message), error, where, \
              message)
EXPORT_ERROR(_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)
EXPORT_ERROR(_ZN3c105ErrorC1ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)
// Wheels before PyTorch 2.7 have the older string.
EXPORT_ERROR(_ZN3c105ErrorC2ENS_14SourceLocationESs)
EXPORT_ERROR(_ZN3c105ErrorC1ENS_14SourceLocationESs)

// at::cuda::getCUDABlasLtWorkspace. A name does not tell the type of a result, so the register through which
// an object would be returned is passed on.
extern "C" IN_EVERY_STEP [[gnu::visibility("default")]] void* _ZN2at4cuda22getCUDABlasLtWorkspaceEv(
    void* result) {
  static constinit Forward forward{"_ZN2at4cuda22getCUDABlasLtWorkspaceEv"};
  void* workspace = forward.from<void*(void*)>(__builtin_return_address(0))(result);
  const auto address = reinterpret_cast<uint64_t>(workspace);
  if (address != job_thread.lt_workspace && recorder::is_recording()) [[unlikely]] {
    job_thread.lt_workspace = address;
    recorder::note({.action = Action::kWorkspace, .address = address});
  }
  return workspace;
}

// at::cuda::allocateCUDABlasWorkspace, which later versions use instead. It returns a c10::DataPtr, whose
// first word is the address.
extern "C" IN_EVERY_STEP [[gnu::visibility("default")]] uint64_t* _ZN2at4cuda25allocateCUDABlasWorkspaceEm(
    uint64_t* result, size_t bytes) {
  static constinit Forward forward{"_ZN2at4cuda25allocateCUDABlasWorkspaceEm"};
  forward.from<void(uint64_t*, size_t)>(__builtin_return_address(0))(result, bytes);
  if (*result && recorder::is_recording()) {
    job_thread.workspace = *result;
    recorder::note({.action = Action::kWorkspace, .address = *result});
  }
  return result;
}

EXPORT_HOOK(_ZN5torch8autograd6Engine20compute_dependenciesEPNS0_4NodeERNS0_9GraphTaskEm, plan_backward,
            (void* engine, void* root, void* task, uint64_t depth), engine, root, task, depth)
EXPORT_HOOK(
    _ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_INS0_10ReadyQueueEE,
    run_node, (void* engine, void** task, void* node, void* inputs, void* queue), engine, task, node, inputs,
    queue)

}  // namespace gpumemtrace::hooks
