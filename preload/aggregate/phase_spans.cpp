#include "preload/aggregate/phase_spans.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {
namespace {

trace::PhaseSpan ended_at(trace::PhaseSpan span, int64_t time_ns) {
  span.end_ns = time_ns;
  span.busy_ns = time_ns - span.start_ns;
  return span;
}

}  // namespace

void PhaseSpans::begin(int64_t time_ns, bool is_new_call) {
  if (depth_++ == 0) open_ = {.start_ns = time_ns};
  open_.calls += is_new_call;
}

void PhaseSpans::end(int64_t time_ns) {
  if (--depth_ > 0) return;
  append(ended_at(open_, time_ns));
  if (spans_.size() <= kMostSpans) return;
  while (spans_.size() > kMostSpans * 3 / 4) {
    longest_merged_ns_ =
        std::max(2 * longest_merged_ns_, (time_ns - spans_.front().start_ns) / int64_t{kMostSpans} + 1);
    for (const trace::PhaseSpan& span : std::exchange(spans_, {})) append(span);
  }
}

void PhaseSpans::append(const trace::PhaseSpan& next) {
  if (!spans_.empty() && next.end_ns - spans_.back().start_ns < longest_merged_ns_) {
    spans_.back().end_ns = next.end_ns;
    spans_.back().calls += next.calls;
    spans_.back().busy_ns += next.busy_ns;
  } else {
    spans_.push_back(next);
  }
  first_unwritten_ = std::min(first_unwritten_, spans_.size() - 1);
}

void PhaseSpans::take_changes(int64_t phase, int64_t now_ns, std::vector<trace::PhaseSpan>& out) {
  const auto write = [&](trace::PhaseSpan span, size_t position) {
    span.phase = phase;
    span.position = static_cast<int64_t>(position);
    out.push_back(span);
  };
  for (; first_unwritten_ < spans_.size(); ++first_unwritten_)
    write(spans_[first_unwritten_], first_unwritten_);
  if (depth_ > 0) write(ended_at(open_, now_ns), spans_.size());
}

}  // namespace gpumemtrace::aggregate
