#include "preload/aggregate/event_list.h"

#include <algorithm>
#include <utility>

namespace gpumemtrace::aggregate {

void EventList::record(int64_t time_ns, int64_t site, uint64_t address, int64_t bytes) {
  ++count_;
  if (!full_) [[likely]] {
    recent_[count_ % recent_.size()] = {time_ns, site, address, bytes};
  } else if (pending_.size() < kMaxPending) {
    list(count_, {time_ns, site, address, bytes});
  } else {
    ++unlisted_;
  }
}

trace::ListedEvent& EventList::list(int64_t id, const Change& change) {
  return pending_.emplace_back(trace::ListedEvent{id, change.time_ns, change.site,
                                                  static_cast<int64_t>(change.address), change.bytes});
}

void EventList::forget(int64_t failure) {
  if (!full_)
    std::erase_if(pending_, [&](const trace::ListedEvent& event) { return event.failure == failure; });
}

void EventList::keep_recent_for(int64_t failure) {
  if (full_) return;
  for (int64_t id = std::max<int64_t>(1, count_ - trace::kEventsBeforeFailure + 1); id <= count_; ++id) {
    list(id, recent_[id % trace::kEventsBeforeFailure]).failure = failure;
  }
}

void EventList::take_changes(trace::Rows& out) {
  out.events = std::exchange(pending_, {});
  out.process.unlisted_events = unlisted_;
}

}  // namespace gpumemtrace::aggregate
