// What include/gpumemtrace.h calls, and Python's `phase`, `step` and `mark`. Programs that are already built
// look these names up, so they never change.
#include <algorithm>
#include <array>
#include <cstring>

#include "preload/aggregate/own_ranges.h"
#include "preload/hooks/fork_safe_note.h"
#include "preload/hooks/nvtx_names.h"
#include "preload/system/clock.h"
#include "trace/marks.h"

namespace gpumemtrace::api {
namespace {

using trace::Action;

// Like a data loader's next batch, it divides iterations and does nothing else.
constexpr trace::EntryPoint kJobsStep{trace::kJobsStepName, trace::Category::kOther, trace::Role::kBatch};

constinit std::atomic<uint64_t> last_phase{0};

std::string_view label_of(const char* name) {
  return name && *name ? std::string_view(name, strnlen(name, hooks::kLongestRangeText)) : "unnamed";
}

void note_phase(Action action, const trace::EntryPoint& entry, uint64_t phase, int64_t time_ns) {
  hooks::note_despite_forks({.action = action,
                             .time_ns = time_ns,
                             .address = phase,
                             .detail = aggregate::kJobsPhase,
                             .entry = &entry});
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

uint64_t gpumemtrace_v1_begin_phase(const char* name) noexcept {
  const uint64_t phase = ++last_phase;
  note_phase(Action::kEnter, hooks::phase_named(label_of(name)), phase, monotonic_ns());
  return phase;
}

void gpumemtrace_v1_end_phase(uint64_t phase) noexcept {
  note_phase(Action::kReturn, trace::kEndOfRange, phase, monotonic_ns());
}

void gpumemtrace_v1_step() noexcept {
  hooks::note_despite_forks({.action = Action::kEnter, .time_ns = monotonic_ns(), .entry = &kJobsStep});
  hooks::note_despite_forks({.action = Action::kReturn});
}

void gpumemtrace_v1_mark(const char* name) noexcept {
  std::array<char, trace::kMarkPrefix.size() + hooks::kLongestRangeText> text{};
  char* end = std::ranges::copy(label_of(name), std::ranges::copy(trace::kMarkPrefix, text.data()).out).out;
  const uint64_t phase = ++last_phase;
  note_phase(Action::kEnter, hooks::phase_named({text.data(), end}), phase, monotonic_ns());
  note_phase(Action::kReturn, trace::kEndOfRange, phase, 0);
}
}
#pragma GCC visibility pop

}  // namespace gpumemtrace::api
