#include "preload/aggregate/phases.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

using trace::Action;
using trace::Category;
using trace::Role;
using trace::Stage;

constexpr trace::EntryPoint kTrainingLoop{"training loop", Category::kTrain, Role::kLoop};
constexpr trace::EntryPoint kEvaluationLoop{"evaluation loop", Category::kEval, Role::kLoop};

// Nothing tells when a thread ends, and servers start them for ever.
constexpr size_t kMostThreads = 1024;

}  // namespace

Phases::Thread& Phases::find_thread(const trace::Event& event) {
  if (threads_.size() >= kMostThreads && !threads_.contains(event.thread)) {
    for (auto& [number, thread] : threads_) {
      if (thread.calls.empty()) follow_mode(thread, Category::kOther);
    }
    std::erase_if(threads_, [](const auto& entry) { return entry.second.calls.empty(); });
  }
  const auto [entry, is_new] = threads_.try_emplace(event.thread);
  if (is_new) entry->second.iteration = ++clock_;
  last_thread_ = &*entry;
  return entry->second;
}

// The outermost operation, or else the innermost of a framework's loops.
const Phases::Call* Phases::governing_call(const Thread& thread) {
  const Call* loop = nullptr;
  for (const Call& call : thread.calls) {
    const Role role = call.entry->role;
    if (role == Role::kOperation) return &call;
    if (role == Role::kModel || role == Role::kBatch) break;
    if (role == Role::kLoop || role == Role::kIteration) loop = &call;
  }
  return loop;
}

// An optimizer's step is left out: its closure may run the whole iteration.
bool Phases::is_in_operation(const Thread& thread) {
  return std::ranges::any_of(thread.calls, [](const Call& call) {
    const Role role = call.entry->role;
    return role == Role::kOperation || role == Role::kModel || role == Role::kBatch;
  });
}

void Phases::apply(const trace::Event& event) {
  last_key_.reset();
  Thread& thread = thread_of(event);
  if (is_range(event.entry))
    return ranges_.apply(event, !is_in_operation(thread) && !event.in_backward, totals_);
  if (event.action == Action::kEnter) return enter(thread, event);
  if (event.action == Action::kBackward) return begin_backward(thread);
  if (!thread.calls.empty()) leave(thread, event.action == Action::kReturn);
}

void Phases::enter(Thread& thread, const trace::Event& event) {
  const trace::EntryPoint& entry = *event.entry;
  const Role role = entry.role;
  if (role == Role::kCaptureBegin || role == Role::kCaptureEnd)
    thread.is_capturing = role == Role::kCaptureBegin;
  const bool is_outermost = !is_in_operation(thread) && !event.in_backward;
  if (is_outermost && role == Role::kModel) call_model(thread, event);
  if (const Call* call = role == Role::kModel && !is_outermost ? governing_call(thread) : nullptr)
    tokens_ += call->entry->category == Category::kGenerate;
  if (is_outermost && role == Role::kStep) {
    thread.passes.learn_of_training();
    follow_mode(thread, Category::kTrain);
  }
  if (is_outermost && (role == Role::kOperation || role == Role::kLoop || role == Role::kIteration)) {
    follow_mode(thread, Category::kOther);
  }
  if (is_outermost &&
      (role == Role::kOperation || role == Role::kIteration || role == Role::kBatch || role == Role::kStep)) {
    thread.passes.end_pass();
    thread.iteration = ++clock_;
  }
  thread.calls.push_back(
      {&entry, role == Role::kModel ? OpenCall{} : totals_.begin(entry, is_outermost, live_)});
  if (is_outermost && role == Role::kOperation && entry.category == Category::kLoad)
    load_ = context_in_calls(event);
  if (is_outermost && role == Role::kOperation && entry.category == Category::kGenerate)
    batches_.begin(totals_.now_ns());
}

void Phases::call_model(Thread& thread, const trace::Event& event) {
  const bool is_new_pass = thread.passes.call_model(event, progress_);
  follow_mode(thread, thread.passes.mode());
  if (!is_new_pass) return;
  thread.iteration = ++clock_;
  ++progress_.passes;
  batches_.begin(totals_.now_ns());
  const Category category = context_in_calls(event).category;
  thread.pass = std::exchange(thread.pass_category, category) == category ? thread.pass + 1 : 1;
}

void Phases::leave(Thread& thread, bool has_returned) {
  const Call& call = thread.calls.back();
  const Role role = call.entry->role;
  if (role == Role::kLoop && !is_in_operation(thread)) {
    thread.passes.forget_mode();
    follow_mode(thread, Category::kOther);
  }
  // DeepSpeed's step has the optimizer's inside it.
  const auto is_step = [](const Call& open) { return open.entry->role == Role::kStep; };
  if (role == Role::kStep && has_returned && std::ranges::count_if(thread.calls, is_step) == 1)
    ++progress_.steps;
  if (load_ && load_->phase == call.totals.phase) load_.reset();
  if (call.totals.phase) totals_.end(call.totals, live_);
  thread.calls.pop_back();
}

void Phases::begin_backward(Thread& thread) {
  if (is_in_operation(thread)) return;
  ++progress_.backwards;
  thread.iteration = ++clock_;
  thread.passes.learn_of_training();
  follow_mode(thread, Category::kTrain);
}

// A hand-written loop is a phase where no framework's says the same: alone, or as an evaluation in a
// callback.
void Phases::follow_mode(Thread& thread, Category mode) {
  const Call* given = governing_call(thread);
  const bool is_own = !given || (given->entry->role == Role::kLoop && mode == Category::kEval &&
                                 given->entry->category == Category::kTrain);
  const trace::EntryPoint* loop = !is_own || mode == Category::kOther ? nullptr
                                  : mode == Category::kTrain          ? &kTrainingLoop
                                                                      : &kEvaluationLoop;
  if (loop == (thread.own_loop ? thread.own_loop->entry : nullptr)) return;
  if (thread.own_loop) totals_.end(thread.own_loop->totals, live_);
  thread.own_loop = loop ? std::optional(Call{loop, totals_.begin(*loop, true, live_)}) : std::nullopt;
}

Context Phases::context_of(const trace::Event& request) {
  const uint32_t key = request.thread << 2 | request.in_backward << 1 | request.no_grad;
  if (last_key_ != key) [[unlikely]] {
    last_context_ = context_in_calls(request);
    last_key_ = key;
  }
  Context context = last_context_;
  if (!context.phase && !context.in_operation) context.phase = ranges_.phase_of(request);
  return context;
}

Context Phases::context_in_calls(const trace::Event& request) {
  Thread& thread = thread_of(request);
  if (thread.calls.empty()) {
    if (load_ && !request.in_backward) return *load_;
    // An operation interrupts a loop, and a loop without a model has only no_grad to go by.
    const Category mode = thread.passes.mode();
    follow_mode(thread, mode == Category::kOther && request.no_grad ? Category::kEval : mode);
  }
  Context context{.iteration = thread.iteration, .pass = thread.pass};
  if (const Call* call = thread.own_loop ? &*thread.own_loop : governing_call(thread)) {
    context.phase = call->totals.phase;
    context.category = call->entry->category;
  }
  for (const Call& call : thread.calls) {
    if (call.entry->role == Role::kModel) context.stage = Stage::kForward;
    if (call.entry->role == Role::kStep) context.stage = Stage::kOptimizer;
    if (call.entry->role == Role::kGather) context.stage = Stage::kGather;
  }
  if (request.in_backward && context.stage != Stage::kGather) context.stage = Stage::kBackward;
  context.in_operation = context.stage != Stage::kNone || is_in_operation(thread);
  if (thread.is_capturing) context.stage = Stage::kCapture;
  return context;
}

void Phases::raise_tensor_bytes(const trace::Event& tensor, int64_t bytes) {
  if (tensor.device >= std::ssize(live_)) [[unlikely]]
    live_.resize(tensor.device + 1);
  live_[tensor.device] = bytes;
  ranges_.reach_tensor_bytes(tensor.device, bytes, totals_);
  Thread& thread = thread_of(tensor);
  for (Call& call : thread.calls) call.totals.reach(tensor.device, bytes);
  if (thread.own_loop) thread.own_loop->totals.reach(tensor.device, bytes);
}

int64_t Phases::count_allocation() {
  ranges_.count_allocation();
  return ++progress_.allocations;
}

// Of the threads that are in one, the thread that last began an iteration speaks for the process.
int64_t Phases::current_phase() const {
  std::pair<int64_t, int64_t> latest(0, ranges_.latest_phase());
  for (const Thread& thread : std::views::values(threads_)) {
    if (const Call* call = thread.own_loop ? &*thread.own_loop : governing_call(thread))
      latest = std::max(latest, {thread.iteration, call->totals.phase});
  }
  return latest.second;
}

void Phases::take_changes(trace::Rows& out) {
  std::vector<CallSoFar> open;
  for (const auto& [number, thread] : threads_) {
    for (const Call& call : thread.calls) {
      if (call.totals.phase) open.push_back({&call.totals, &live_});
    }
    if (thread.own_loop) open.push_back({&thread.own_loop->totals, &live_});
  }
  ranges_.take_changes(totals_, open, out);
  totals_.take_changes(open, out);
  batches_.take_changes(out.batches);
  out.process.progress = progress_;
  out.process.phase = current_phase();
}

}  // namespace gpumemtrace::aggregate
