// Keeps each allocation that failed, with all that the job held at that moment.
#pragma once
#include "preload/aggregate/accounts.h"
#include "preload/aggregate/ages.h"
#include "preload/aggregate/event_list.h"
#include "preload/aggregate/iterations.h"
#include "preload/aggregate/kinds.h"
#include "preload/aggregate/readings.h"
#include "preload/aggregate/refusals.h"
#include "preload/aggregate/segments.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::aggregate {

class Failures {
 public:
  static constexpr int64_t kMostStored = 64;

  Failures(Memory& memory, Accounts& accounts, Phases& phases, const Loops& loops, Kinds& kinds,
           Iterations& iterations, Readings& readings, EventList& events)
      : memory_(memory),
        accounts_(accounts),
        phases_(phases),
        kinds_(kinds),
        iterations_(iterations),
        readings_(readings),
        events_(events),
        ages_(memory.blocks(trace::Space::kTensor), accounts, loops) {}

  // The driver said no.
  void add_refusal(trace::Event event);
  // PyTorch gave up.
  void add_out_of_memory(const trace::Event& event);

  void note_allocation(const trace::Event& event, bool is_asked_for) {
    since_refusal_.allocations += is_asked_for && event.thread == since_refusal_.thread;
    if (refusals_.note_success(event)) withdraw_refusal();
  }
  // After its labels are on the blocks.
  void add_inventory(const Inventory& inventory);
  // Of the search that follows the latest failure.
  void add_holders(const std::vector<HeldBlock>& found);

  // The id of the latest failure, if it was on this device and still stands. Otherwise 0.
  int64_t open_failure_on(int device) const {
    return last_.device == device && !last_.recovered ? last_.id : 0;
  }

  void take_changes(trace::Rows& out);

 private:
  bool is_refusal_open() const { return last_.api && !last_.recovered; }
  bool has_outlived_refusal() const;
  bool repeats_refusal(const trace::Event& event) const;
  RARE void withdraw_refusal();
  void store(const trace::Event& event);
  void forget(int64_t id);
  Gaps survey_segments(int64_t failure, int device);
  void list_kinds();

  Memory& memory_;
  Accounts& accounts_;
  Phases& phases_;
  Kinds& kinds_;
  Iterations& iterations_;
  Readings& readings_;
  EventList& events_;
  Ages ages_;
  Refusals refusals_;
  int64_t count_ = 0, last_place_ = kMostStored;
  size_t stored_rows_ = 0;
  trace::Failure last_;
  struct {
    uint32_t thread = 0;
    int64_t allocations = 0;
  } since_refusal_;
  trace::Rows new_rows_;
};

}  // namespace gpumemtrace::aggregate
