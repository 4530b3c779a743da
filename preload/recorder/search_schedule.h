// Decides when the agent searches for holders, and how much time it gets. Other files only report events.
//
// A search for growth is asked for when a site has doubled, or a stack has recurred twice as often. It is
// made as the next operation begins, or by interrupting a loop that begins none, and only if the ledger has
// suspects. A search also follows the inventory at a model's call and at a failure, and there is one at exit.
// Inventories draw on the same time. The searches that the Python package asks for take none of it.
#pragma once
#include <atomic>
#include <optional>

#include "preload/aggregate/suspects.h"

namespace gpumemtrace::recorder {

class SearchSchedule {
 public:
  // Asks the ledger, which costs a wait for the events in the queue.
  using HasSuspects = bool (*)();
  struct Due {
    aggregate::Occasion occasion;
    int64_t device = 0, limit_bytes = 0, free_bytes = 0;  // of a failure
  };

  // `interrupt` has the main thread call `take_due` soon. It must be safe without the GIL.
  void set_interrupt(void (*interrupt)()) { interrupt_ = interrupt; }
  // Starts the budget. Returns a notice if `allowance`, in seconds, is neither empty nor valid.
  std::optional<std::string> start(std::string_view allowance);

  // From the aggregating thread. It covers growth that begins late.
  void note_doubled_site() { has_doubled_site_ = true; }
  // From an allocating thread, since a leaking loop can be over before the aggregating thread wakes.
  // `recurrences` is 0 for an allocation that does not count as one.
  void note_allocation(uint32_t recurrences, bool is_same_operation);
  // Until that has been called, no allocation may go unreported.
  bool awaits_allocation() const { return has_doubled_site_.load(std::memory_order_relaxed); }
  // A failure that PyTorch calls no observer for.
  void note_failure(int device, int64_t limit_bytes, int64_t free_bytes);
  void note_time_spent(aggregate::Occasion occasion, bool is_in_set_up, double seconds);

  bool may_be_due() const { return is_wanted_.load(std::memory_order_relaxed); }
  std::optional<Due> take_due(HasSuspects has_suspects);
  // The time that the agent may take now, or 0 if it must do nothing.
  double grant_seconds(aggregate::Occasion occasion, bool is_in_set_up, HasSuspects has_suspects);

 private:
  void ask(bool is_same_operation, bool is_urgent);

  std::atomic<bool> has_doubled_site_{false}, is_wanted_{false};
  std::atomic<uint64_t> recurrences_{0}, interrupts_{0};
  std::atomic<void (*)()> interrupt_{nullptr};
  std::atomic<int64_t> failed_device_{-1}, limit_bytes_{0}, free_bytes_{0};
  // Monotonic. Until the second, no search can be afforded, and none is asked for.
  std::atomic<int64_t> began_ns_{0}, resumes_ns_{0};
  std::atomic<double> allowance_{0}, spent_{0}, spent_in_set_up_{0}, spent_at_failures_{0};
};
inline constinit SearchSchedule search_schedule;

}  // namespace gpumemtrace::recorder
