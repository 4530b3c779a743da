// The single events that a trace keeps: the last before each failure or, in a full trace, all.
#pragma once
#include <array>
#include <vector>

#include "trace/format.h"
#include "trace/rows.h"

namespace gpumemtrace::aggregate {

class EventList {
 public:
  explicit EventList(bool full) : full_(full) {}

  void record(int64_t time_ns, int64_t site, uint64_t address, int64_t bytes);
  void keep_recent_for(int64_t failure);
  void forget(int64_t failure);
  bool has_backlog() const { return pending_.size() >= kBacklog; }
  void take_changes(trace::Rows& out);

 private:
  static constexpr size_t kBacklog = 1 << 16;
  // Beyond it, a stalled disk costs events and not the job's memory.
  static constexpr size_t kMaxPending = 1 << 21;

  struct Change {
    int64_t time_ns, site;
    uint64_t address;
    int64_t bytes;
  };
  [[gnu::noinline]] trace::ListedEvent& list(int64_t id, const Change& change);

  bool full_;
  int64_t count_ = 0, unlisted_ = 0;
  std::array<Change, trace::kEventsBeforeFailure> recent_{};
  std::vector<trace::ListedEvent> pending_;
};

}  // namespace gpumemtrace::aggregate
