#include "preload/fold/event_list.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::fold {

void EventList::record(int64_t time_ns, int64_t site, uint64_t address, int64_t bytes) {
  ++count_;
  if (!full_ || pending_.size() < kMaxPending) {
    trace::ListedEvent& place = full_ ? pending_.emplace_back() : recent_[count_ % recent_.size()];
    place = {count_, time_ns, site, static_cast<int64_t>(address), bytes};
  } else {
    ++unlisted_;
  }
}

void EventList::forget(int64_t failure) {
  if (!full_)
    std::erase_if(pending_, [&](const trace::ListedEvent& event) { return event.failure == failure; });
}

void EventList::keep_recent_for(int64_t failure) {
  if (full_) return;
  for (int64_t id = std::max<int64_t>(1, count_ - trace::kEventsBeforeFailure + 1); id <= count_; ++id) {
    pending_.emplace_back(recent_[id % trace::kEventsBeforeFailure]).failure = failure;
  }
}

void EventList::take_changes(trace::Rows& out) {
  out.events = std::exchange(pending_, {});
  out.process.unlisted_events = unlisted_;
}

}  // namespace gpumemtrace::fold
