#include "preload/aggregate/loops.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

// Nothing tells when a thread ends, and servers start them for ever. Those that have been idle longest go.
Loops::Thread& Loops::thread_of(const trace::Event& event) {
  constexpr size_t kMostThreads = 2048;
  if (last_thread_ && last_thread_->first == event.thread) [[likely]]
    return last_thread_->second;
  if (threads_.size() >= kMostThreads) {
    std::vector<int64_t> moments;
    for (const auto& [number, thread] : threads_) {
      note_ends(thread, 0);
      moments.push_back(thread.last_allocation);
    }
    std::ranges::sort(moments);
    std::erase_if(threads_, [&](const auto& entry) {
      return entry.second.last_allocation <= moments[kMostThreads / 2];
    });
  }
  last_thread_ = &*threads_.try_emplace(event.thread).first;
  return last_thread_->second;
}

Loops::Loop& Loops::change(const OpenLoop& open) {
  Loop& loop = *loops_[open.row->id - 1];
  loop.changed = true;
  return loop;
}

void Loops::note_ends(const Thread& thread, size_t first) {
  for (const OpenLoop& open : std::span(thread.open).subspan(first)) {
    if (!open.row || open.row->last_allocation >= thread.last_allocation) continue;
    trace::Loop& row = change(open).row;
    row.last_allocation = thread.last_allocation;
    row.end_ns = std::max(row.end_ns, thread.last_ns);
  }
}

void Loops::iterate(OpenLoop& open, int64_t iterations, int64_t allocations, int64_t now_ns) {
  constexpr int64_t kMostLoopsWithMarks = 256, kLongestSkip = int64_t{1} << 32;
  if (!open.row) return;
  Loop& loop = change(open);
  iterations = std::min(iterations, kLongestSkip);
  loop.row.iterations += iterations;
  loop.row.repeats += open.modules == open.previous_modules && open.iteration_began != open.run_began;
  if (loop.row.kind != trace::LoopKind::kInOperation && loop.row.id <= kMostLoopsWithMarks)
    loop.marks.begin(now_ns, iterations);
  open = {open.row, open.run_began, allocations, open.iteration_began, 0, open.modules};
}

void Loops::begin(Thread& thread, const trace::Event& event, int64_t allocations, int64_t now_ns) {
  if (loops_.size() < trace::kMostLoops && event.stack && !by_key_.contains(event.address)) {
    const trace::Loop* parent = thread.open.empty() ? nullptr : thread.open.back().row;
    const trace::Loop row{.id = std::ssize(loops_) + 1,
                          .parent = parent ? parent->id : 0,
                          .statement = event.stack,
                          .kind = static_cast<trace::LoopKind>(event.detail),
                          .first_allocation = allocations + 1,
                          .start_ns = now_ns,
                          .end_ns = now_ns};
    by_key_[event.address] =
        loops_.emplace_back(std::make_unique<Loop>(Loop{row, Batches(trace::kMostLoopMarks)})).get();
  }
  const auto known = by_key_.find(event.address);
  if (known == by_key_.end()) return thread.open.push_back({});
  ++known->second->row.runs;
  thread.open.push_back({&known->second->row, allocations, allocations});
  iterate(thread.open.back(), 1, allocations, now_ns);
}

void Loops::apply(const trace::Event& event, int64_t allocations, int64_t now_ns) {
  Thread& thread = thread_of(event);
  thread.last_module = nullptr;
  if (event.action == trace::Action::kLoopBegins) return begin(thread, event, allocations, now_ns);
  // Events of this thread may have been dropped.
  if (event.detail > thread.open.size()) return thread.open.resize(event.detail);
  note_ends(thread, event.detail);
  thread.open.resize(event.detail);
  if (event.bytes) iterate(thread.open.back(), event.bytes, allocations, now_ns);
}

void Loops::count_work(const trace::Event& event, int64_t allocations) {
  const trace::Role role = event.entry ? event.entry->role : trace::Role::kCall;
  const bool is_backward = event.action == trace::Action::kBackward,
             is_model = role == trace::Role::kModel && !(event.detail & trace::kWithoutWeights);
  if (event.in_backward || !(is_backward || is_model || role == trace::Role::kStep)) return;
  Thread& thread = thread_of(event);
  if (is_model) thread.last_model_call = allocations;
  for (OpenLoop& open : thread.open) {
    if (!open.row) continue;
    Loop& loop = change(open);
    ++(is_model ? loop.row.model_calls : is_backward ? loop.row.backwards : loop.row.steps);
    if (!is_model || std::exchange(open.has_called_model, true)) continue;
    const auto input = trace::input_in(event.detail).elements;
    loop.row.larger_inputs += input > loop.largest_input;
    loop.largest_input = std::max(loop.largest_input, input);
  }
}

std::span<const OpenLoop> Loops::count_allocation(const trace::Event& event, int64_t number) {
  Thread& thread = thread_of(event);
  thread.last_allocation = number;
  thread.last_ns = event.time_ns;
  if (event.space == trace::Space::kTensor && running_module(event) != thread.last_module) {
    thread.last_module = running_module(event);
    for (OpenLoop& open : thread.open) open.modules += reinterpret_cast<uintptr_t>(thread.last_module);
  }
  return thread.open;
}

std::span<const OpenLoop> Loops::open_on(uint32_t thread) const {
  if (last_thread_ && last_thread_->first == thread) [[likely]]
    return last_thread_->second.open;
  const auto found = threads_.find(thread);
  return found == threads_.end() ? std::span<const OpenLoop>() : found->second.open;
}

int64_t Loops::last_model_call_on(uint32_t thread) const {
  const auto found = threads_.find(thread);
  return found == threads_.end() ? 0 : found->second.last_model_call;
}

void Loops::take_changes(trace::Rows& out) {
  for (const auto& [number, thread] : threads_) note_ends(thread, 0);
  std::vector<trace::Batch> marks;
  for (const auto& loop : loops_) {
    if (!std::exchange(loop->changed, false)) continue;
    out.loops.push_back(loop->row);
    marks.clear();
    loop->marks.take_changes(marks);
    for (const trace::Batch& mark : marks)
      out.loop_marks.push_back({loop->row.id, mark.position, mark.number, mark.start_ns});
  }
}

}  // namespace gpumemtrace::aggregate
