#include "preload/loops/follower.h"

#include <algorithm>
#include <ranges>

namespace gpumemtrace::loops {

using cpython::kAbsent;

const Code& Follower::code_of(CodeCache& cache, const stacks::RawFrame& raw) {
  const auto known = codes_.find({raw.code, raw.generation});
  return known != codes_.end() ? *known->second : learn_code(cache, raw);
}

const Code& Follower::learn_code(CodeCache& cache, const stacks::RawFrame& raw) {
  return *codes_.emplace(CodeKey(raw.code, raw.generation), cache.code_of(raw)).first->second;
}

void Follower::Loop::read_iterator(const CodeCache& cache, const Frame& its_frame) {
  iterator = cache.iterator_in(slot, its_frame.calls_finalizer);
  // Fetching an item is part of its iteration, and is counted only afterwards.
  if (iterator.index && is_fetching) ++*iterator.index;
}

uint64_t Follower::variables_of(const CodeCache& cache, const stacks::RunningFrame& running,
                                size_t frame) const {
  for (size_t loop = now_.loops_before(frame); loop < now_.frames[frame].loops_end; ++loop) {
    if (!now_.loops[loop].iterator.index) return cache.hash_variables(running);
  }
  return 0;
}

bool Follower::calls_finalizer(CodeCache& cache, std::span<const stacks::RunningFrame> outer_first,
                               size_t index) {
  for (const stacks::RunningFrame& callee : outer_first.subspan(index + 1)) {
    if (callee.raw.code) return cache.may_be_finalizer(callee, code_of(cache, callee.raw));
  }
  return false;
}

void Follower::add_loops(const CodeCache& cache, const stacks::RunningFrame& running, size_t depth,
                         bool counts_calls) {
  Frame& frame = now_.frames[depth];
  const auto first = std::ssize(now_.loops);
  for (int number = frame.place.loop; number != kAbsent; number = frame.code->loops[number].parent) {
    const CodeLoop& loop = frame.code->loops[number];
    now_.loops
        .emplace_back(depth, number, frame.in_operation, frame.place.rank == loop.header_rank,
                      cache.slot_of(running, loop))
        .read_iterator(cache, frame);
  }
  if (counts_calls) now_.loops.push_back({depth, kAbsent, false});
  std::reverse(now_.loops.begin() + first, now_.loops.end());
  frame.loops_end = now_.loops.size();
  frame.variables = variables_of(cache, running, depth);
}

// Replaces all but the `kept` frames by the thread's from `first` on. `caller` is the frame that called the
// operation, or null.
void Follower::read(CodeCache& cache, std::span<const stacks::RunningFrame> outer_first, size_t kept,
                    size_t first, const void* caller) {
  now_.loops.resize(now_.loops_before(kept));
  now_.frames.resize(kept + outer_first.size() - first);
  bool has_users = std::ranges::any_of(std::span(now_.frames).first(kept),
                                       [](const Frame& frame) { return frame.code->is_users; });
  bool is_next_in_operation =
      caller && std::ranges::count(outer_first.first(first), caller, &stacks::RunningFrame::frame);
  size_t depth = kept;
  for (auto index = static_cast<uint32_t>(first); index < outer_first.size(); ++index) {
    const stacks::RunningFrame& running = outer_first[index];
    if (!running.raw.code) continue;
    const bool in_operation = is_next_in_operation;
    is_next_in_operation |= running.frame == caller;
    Frame& frame = now_.frames[depth];
    const bool is_known = frame.raw == running.raw;
    const Code& code = is_known ? *frame.code : code_of(cache, running.raw);
    if (in_operation && !code.is_users) continue;
    if (!is_known) {
      frame.raw = running.raw;
      frame.code = &code;
      frame.place = code.place_of(running.raw.offset / 2);
      frame.is_decoded = code.is_decoded;
    }
    frame.variables = 0;
    frame.index = index;
    frame.loops_end = now_.loops_before(depth);
    frame.in_operation = in_operation;
    frame.calls_finalizer = frame.place.loop != kAbsent && calls_finalizer(cache, outer_first, index);
    const bool counts_calls = code.is_users && !std::exchange(has_users, true) && !frame.loops_end &&
                              !code.is_module && !in_operation;
    if (frame.place.loop != kAbsent || counts_calls) add_loops(cache, running, depth, counts_calls);
    ++depth;
  }
  now_.frames.resize(depth);
}

// The frames of these loops have not moved, so only iterators and variables can tell of progress.
std::optional<Follower::Move> Follower::read_again(const CodeCache& cache,
                                                   std::span<const stacks::RunningFrame> outer_first,
                                                   size_t loops) {
  std::optional<Move> move;
  for (size_t index = 0; index < loops; ++index) {
    Loop& loop = now_.loops[index];
    const Iterator was = loop.iterator;
    loop.read_iterator(cache, now_.frames[loop.frame]);
    if (!move) move = move_of(index, was);
    Frame& frame = now_.frames[loop.frame];
    if (index + 1 < frame.loops_end) continue;
    const uint64_t variables =
        std::exchange(frame.variables, variables_of(cache, outer_first[frame.index], loop.frame));
    if (!move && variables != frame.variables) move = repeat(index + 1, loop.frame);
  }
  return move;
}

std::optional<Follower::Move> Follower::move_of(size_t loop, const Iterator& was) const {
  const Iterator& now = now_.loops[loop].iterator;
  if (was.object != now.object || now.index < was.index) return repeat(loop, now_.loops[loop].frame);
  if (was.index && now.index && *now.index > *was.index) return Move{loop + 1, *now.index - *was.index};
  return std::nullopt;
}

// Code has run again beneath these loops, in that frame. It is attributed to the innermost that does not show
// its own progress, unless something between can have looped unseen.
Follower::Move Follower::repeat(size_t loops, size_t frame) const {
  for (size_t index = loops; index-- > 0;) {
    const Loop& loop = now_.loops[index];
    const bool may_be_unseen = std::any_of(
        &now_.frames[loop.frame], &now_.frames[frame] + 1,
        [&](const Frame& one) { return !one.is_decoded || one.in_operation != loop.in_operation; });
    if (may_be_unseen) break;
    if (!loop.iterator.index) return {index + 1, 1};
  }
  return {loops, 0};
}

Follower::Move Follower::compare(size_t first_frame) const {
  const bool is_new_operation = before_.operation != now_.operation;
  size_t shared = now_.loops_before(first_frame);
  for (size_t depth = first_frame;; ++depth) {
    const auto is_outside = [&](const State& state) {
      return depth < state.frames.size() && !state.frames[depth].in_operation;
    };
    if (is_new_operation && !(is_outside(before_) && is_outside(now_))) {
      const bool is_called_again =
          depth && before_.operation && now_.operation && !is_outside(before_) && !is_outside(now_);
      return is_called_again ? repeat(shared, depth - 1) : Move{shared, 0};
    }
    if (depth == std::min(before_.frames.size(), now_.frames.size())) return {shared, 0};
    const Frame &old = before_.frames[depth], &frame = now_.frames[depth];
    if (old.raw.code != frame.raw.code || old.raw.generation != frame.raw.generation) return {shared, 0};
    for (; shared < std::min(old.loops_end, frame.loops_end); ++shared) {
      if (before_.loops[shared].number != now_.loops[shared].number) break;
      if (const auto move = move_of(shared, before_.loops[shared].iterator)) return *move;
    }
    if (frame.place.rank > old.place.rank) return {shared, 0};
    if (frame.place.rank < old.place.rank || frame.variables != old.variables) return repeat(shared, depth);
  }
}

// A statement is another loop for each way in which it is reached.
uint64_t Follower::key_of(const Loop& loop) const {
  uint64_t key = 0;
  for (size_t depth = 0; depth <= loop.frame; ++depth) {
    const Frame& frame = now_.frames[depth];
    // Specialising a call moves it to another instruction, so calls are told apart by their loops alone.
    const int place = depth == loop.frame ? loop.number : frame.place.loop;
    const uint64_t word = reinterpret_cast<uintptr_t>(frame.raw.code) ^ uint64_t {
      frame.raw.generation
    } << 48 ^ uint64_t { static_cast<uint16_t>(place) } << 32;
    key = std::rotl((key ^ word) * 0x9e3779b97f4a7c15, 29);
  }
  return key;
}

void Follower::sample(CodeCache& cache, std::span<const stacks::RunningFrame> outer_first, size_t unmoved,
                      const OpenOperation& operation, Steps& out) {
  constexpr size_t kMostCodes = 4096;
  if (codes_.size() > kMostCodes) codes_.clear();
  if (codes_.empty() || operation.number != now_.operation) unmoved = 0;
  size_t kept = now_.frames.size();
  while (kept && now_.frames[kept - 1].index >= unmoved) --kept;
  const size_t old_loops = now_.loops.size();
  if (kept && unmoved < outer_first.size()) {
    Frame& last = now_.frames[kept - 1];
    last.calls_finalizer = last.place.loop != kAbsent && calls_finalizer(cache, outer_first, last.index);
  }
  std::optional<Move> move = read_again(cache, outer_first, now_.loops_before(kept));
  if (kept < now_.frames.size() || unmoved < outer_first.size()) {
    if (!move) before_ = now_;
    if (codes_.empty()) now_.frames.clear();
    now_.operation = operation.number;
    read(cache, outer_first, kept, unmoved, operation.number ? operation.caller : nullptr);
    if (!move) move = compare(kept);
  }
  const auto [loops, iterations] = move.value_or(Move{old_loops, 0});
  out.goes_on = iterations || loops < old_loops;
  out.loops = loops;
  out.iterations = iterations;
  out.begun.clear();
  for (const Loop& loop : std::span(now_.loops).subspan(loops)) {
    const Frame& frame = now_.frames[loop.frame];
    const auto kind = loop.number == kAbsent ? trace::LoopKind::kCalls
                      : loop.in_operation    ? trace::LoopKind::kInOperation
                                             : trace::LoopKind::kStatement;
    out.begun.push_back({.action = trace::Action::kLoopBegins,
                         .stack = cache.statement_of(frame.raw, *frame.code, loop.number),
                         .address = key_of(loop),
                         .detail = static_cast<uint64_t>(kind)});
  }
}

}  // namespace gpumemtrace::loops
