// The job's exceptions, and the unwinding that ends a daemon thread, pass through these frames.
#include "preload/agent/watch.h"

#include <array>
#include <bitset>
#include <cstring>
#include <mutex>

#include "preload/agent/callbacks.h"
#include "preload/agent/inspection_thread.h"
#include "preload/agent/searches.h"
#include "preload/recorder/recorder.h"
#include "preload/recorder/recurrences.h"
#include "preload/recorder/search_schedule.h"
#include "preload/system/grad_mode.h"
#include "preload/system/hot_path.h"
#include "preload/system/job_thread.h"
#include "preload/system/node_numbers.h"

namespace gpumemtrace::agent {
namespace {

using recorder::search_schedule;
using trace::Action;
using trace::Role;

struct Watch {
  // No reference, which would keep a class and its closures alive. A function that later has the same
  // address is not redirected until it has taken this place over.
  std::atomic<Object*> function{nullptr};
  const trace::EntryPoint* entry = nullptr;
  Object *before = nullptr, *after = nullptr;
  bool runs_backward = false, compiles = false, gives_result = false;
  bool has_subtype = false, is_plain_for_now = false;  // on CPython 3.11
};

// Open addressing, never more than half full. Nothing is removed, so readers need no lock.
constinit std::array<Watch, 1024> watches;
constinit std::array<trace::EntryPoint, watches.size() / 2> entries{};
constinit size_t watch_count = 0, entry_count = 0;
constinit std::mutex watching_mutex;

constinit Object *cuda_callback = nullptr, *check_growth = nullptr, *failure_callback = nullptr;
constinit std::atomic<bool> interrupt_is_pending{false};

// The entry points that this thread is inside. A recursive call is no call of its own.
// Nothing here points into the stack, which greenlets swap.
constinit thread_local std::bitset<entries.size()> inside;

Watch& place_of(const Object* function) {
  for (size_t index = reinterpret_cast<uintptr_t>(function) / 16;; ++index) {
    Watch& watch = watches[index % watches.size()];
    const Object* known = watch.function.load(std::memory_order_acquire);
    if (!known || known == function) return watch;
  }
}

int check_if_wanted(void*) {
  const auto due = check_growth ? search_schedule.take_due(has_suspects) : std::nullopt;
  if (!due) return 0;
  if (due->occasion == aggregate::Occasion::kGrowth) return call_back(check_growth) < 0 ? -1 : 0;
  const auto tell = [&] {
    return python.call(failure_callback, "(llli)", due->device, due->limit_bytes, due->free_bytes, 1);
  };
  return guarded(tell) < 0 ? -1 : 0;
}

void interrupt() {
  if (!python.is_initialized() || interrupt_is_pending.exchange(true)) return;
  const auto serve = [](void*) {
    interrupt_is_pending = false;
    return check_if_wanted(nullptr);
  };
  if (python.add_pending_call(serve, nullptr) != 0) interrupt_is_pending = false;
}

const void* calling_frame() {
  const void* frame = python.layout->top_frame(python.this_thread());
  while (frame && !python.layout->position_of(frame, python.code_type))
    frame = cpython::PythonLayout::read(frame, python.layout->frame.caller);
  return frame;
}

size_t index_of(const trace::EntryPoint* entry) { return entry - entries.data(); }

[[gnu::noinline]] Object* call_and_report(const Watch& watch, Object* function, Object* const* values,
                                          size_t count, Object* keywords) {
  const trace::EntryPoint* entry = watch.entry;
  const Role role = entry ? entry->role : Role::kCall;
  const bool is_operation =
      role == Role::kOperation || role == Role::kModel || role == Role::kBatch || role == Role::kStep;
  // Between operations the job's variables are at rest, which is when a holder is best named.
  if (is_operation && (!job_thread.is_in_operation() || role == Role::kModel)) {
    recorder::operations_begun.fetch_add(1, std::memory_order_relaxed);
    if (search_schedule.may_be_due() && check_if_wanted(nullptr) < 0) return nullptr;
  }
  const long seen = watch.before ? call_back(watch.before, values, count, keywords) : 0;
  if (seen < 0) return nullptr;
  const bool is_outermost = is_operation && !job_thread.operation.number;
  const bool opens = is_outermost && role != Role::kBatch && entry->category != trace::Category::kGenerate;
  if (opens) job_thread.operation = {++job_thread.operations_begun, calling_frame()};
  if (role == Role::kModel || role == Role::kStep) recorder::follow_loops();
  if (entry) {
    recorder::note({.action = Action::kEnter,
                    .no_grad = grad_mode::is_off(),
                    .address = reinterpret_cast<uint64_t>(job_thread.module),
                    .detail = static_cast<uint64_t>(seen),
                    .entry = entry});
  }
  if (entry) inside[index_of(entry)] = true;
  job_thread.operations += is_operation;
  Object* result = python.call_function(function, values, count, keywords);
  job_thread.operations -= is_operation;
  if (opens) job_thread.operation = {};
  if (entry) {
    inside[index_of(entry)] = false;
    recorder::note({.action = result ? Action::kReturn : Action::kRaise});
  }
  const bool wants_after = watch.after && (role == Role::kOperation ? is_outermost : seen || !watch.before);
  if (!result || !wants_after) return result;
  if ((watch.gives_result ? call_back(watch.after, &result, 1)
                          : call_back(watch.after, values, count, keywords)) >= 0)
    return result;
  python.decref(result);
  return nullptr;
}

Object* function_subtype();

// PyTorch 2.1's Dynamo knows a function by its exact type. While it compiles, its frame evaluator sends
// every call through the vectorcall slot, so the subtype is not needed.
void count_compilations(int change) {
  static constinit int under_way = 0;
  under_way += change;
  for (Watch& watch : watches) {
    if (!watch.has_subtype || watch.is_plain_for_now == (under_way > 0)) continue;
    watch.is_plain_for_now = under_way > 0;
    type_of(watch.function) = watch.is_plain_for_now ? python.function_type : function_subtype();
    // Only the subtype tells us of a death.
    (watch.is_plain_for_now ? python.incref : python.decref)(watch.function);
  }
}

void change_module(const void* module) {
  job_thread.module = module;
  if (!grad_mode::is_off()) job_thread.first_node = node_numbers::next();
}

IN_EVERY_STEP Object* watched_call(Object* function, Object* const* values, size_t count, Object* keywords) {
  const Watch& watch = place_of(function);
  const bool is_model = watch.entry && watch.entry->role == Role::kModel && (count << 1) != 0;
  const void* outer_module = job_thread.module;
  if (is_model) change_module(values[0]);
  // Checkpointing calls modules again during backward.
  const bool is_nested =
      is_model ? outer_module || job_thread.works_for : watch.entry && inside[index_of(watch.entry)];
  const OuterFrames outer_frames = recorder::enter_call();
  if (watch.runs_backward) ++backward_passes;
  if (watch.compiles) count_compilations(1);
  Object* result = is_nested ? python.call_function(function, values, count, keywords)
                             : call_and_report(watch, function, values, count, keywords);
  if (watch.compiles) count_compilations(-1);
  if (watch.runs_backward) --backward_passes;
  job_thread.outer_frames = outer_frames;
  // Greenlets return out of order.
  if (is_model && job_thread.module) change_module(outer_module);
  return result;
}

// CPython 3.11 alone runs a function of exactly the built-in type without looking at its vectorcall slot.
// There a watched function gets a subtype that adds nothing, but for being pickled by name as functions are.
Object* function_subtype() {
  constexpr size_t kName = 24, kDestructor = 48, kFlags = 168, kMethods = 232, kBase = 256, kDictionary = 264;
  constexpr unsigned long kBindsLikeFunction = 1 << 17;
  constexpr int kNoArguments = 4;
  static constinit std::array<Method, 2> methods{};
  static constinit std::array<uintptr_t, 128> storage{1};  // its reference count
  auto* type = reinterpret_cast<Object*>(storage.data());
  if (type_of(type)) return type;
  const auto reduce = [](Object* self, Object*) { return python.attribute(self, "__qualname__"); };
  methods[0] = {"__reduce__", reinterpret_cast<void*>(+reduce), kNoArguments, nullptr};
  field<const char*>(type, kName) = "function";
  using Destructor = void (*)(Object*);
  field<Destructor>(type, kDestructor) = [](Object* self) {
    place_of(self).has_subtype = false;
    field<Destructor>(python.function_type, kDestructor)(self);
  };
  field<unsigned long>(type, kFlags) = kBindsLikeFunction;
  field<Method*>(type, kMethods) = methods.data();
  field<Object*>(type, kBase) = python.function_type;
  // The type's own __doc__ would hide each function's.
  if (python.ready_type(type) == 0 && python.delete_item(field<Object*>(type, kDictionary), "__doc__") == 0)
    return type;
  python.clear_error();
  return python.function_type;
}

void redirect(Object* function, bool is_called_from_c) {
  if (python.set_vectorcall) return python.set_vectorcall(function, watched_call);
  vectorcall_of(function) = watched_call;
  if (python.minor == 11 && !is_called_from_c) type_of(function) = function_subtype();
}

const trace::EntryPoint* entry_named(const char* name, const char* category, const char* role) {
  for (size_t index = 0; index < entry_count; ++index) {
    if (strcmp(entries[index].name, name) == 0) return &entries[index];
  }
  const char* copy = *name && entry_count < entries.size() ? strdup(name) : nullptr;
  if (!copy) return nullptr;
  entries[entry_count] = {copy, trace::named<trace::Category>(category).value_or(trace::Category::kOther),
                          trace::named<Role>(role).value_or(Role::kCall)};
  return &entries[entry_count++];
}

Object* kept(Object* object) {
  if (object == python.none) return nullptr;
  python.incref(object);
  return object;
}

}  // namespace

void watch(Object* function, Object* before, Object* after, const char* name, const char* category,
           const char* role, int options) noexcept {
  const std::lock_guard lock(watching_mutex);
  // Another tool may have redirected it, or we have.
  if (type_of(function) != python.function_type || vectorcall_of(function) != python.call_function) return;
  Watch& watch = place_of(function);
  if (!watch.function) {
    if (watch_count == entries.size()) return;
    ++watch_count;
  }
  watch.entry = entry_named(name, category, role);
  watch.before = kept(before);
  watch.after = kept(after);
  watch.runs_backward = (options & kRunsBackward) != 0;
  watch.compiles = (options & kCompiles) != 0;
  watch.gives_result = (options & kGivesResult) != 0;
  watch.function.store(function, std::memory_order_release);
  redirect(function, (options & kCalledFromC) != 0);
  watch.has_subtype = type_of(function) != python.function_type;
}

void set_error_filter(Object* filter) noexcept { error_filter = kept(filter); }

void set_callbacks(Object* evaluator_setter, Object* on_cuda, Object* check, Object* on_failure) noexcept {
  set_eval_frame = kept(evaluator_setter);
  cuda_callback = kept(on_cuda);
  check_growth = kept(check);
  failure_callback = kept(on_failure);
  search_schedule.set_interrupt(interrupt);
}

void observe_cuda() { call_back(cuda_callback); }

void observe_failure(int64_t device, int64_t, int64_t limit, int64_t free_bytes) {
  guarded([&] { return python.call(failure_callback, "(lll)", device, limit, free_bytes); });
}

}  // namespace gpumemtrace::agent
