// Aggregates events into the rows of a trace. One thread uses it at a time.
#pragma once
#include <deque>
#include <functional>
#include <utility>

#include "preload/aggregate/accounts.h"
#include "preload/aggregate/event_list.h"
#include "preload/aggregate/failures.h"
#include "preload/aggregate/iterations.h"
#include "preload/aggregate/kinds.h"
#include "preload/aggregate/node_owners.h"
#include "preload/aggregate/readings.h"
#include "preload/aggregate/suspects.h"
#include "preload/aggregate/tally.h"
#include "preload/aggregate/visits.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::aggregate {

class Ledger {
 public:
  explicit Ledger(bool full) : events_(full) {}

  // An event's stacks must be added before it is applied.
  void add_stacks(const std::vector<trace::Stack>& stacks) { visits_.add_stacks(stacks); }
  bool knows(trace::StackId stack) const { return visits_.knows(stack); }

  void apply(const trace::Event& event);

  // For the agent.
  void add_inventory(const Inventory& inventory);
  std::vector<WantedBlock> choose_blocks(Occasion occasion) {
    return suspects_.choose(occasion, phases_.progress());
  }
  bool has_suspects() const { return suspects_.has_any(phases_.progress()); }
  void add_holders(Occasion occasion, const std::vector<HeldBlock>& found);
  bool take_growth_alert() { return has_suspects() && std::exchange(growth_alert_, false); }

  // For the Python package.
  Tally& tally() { return tally_; }
  const Accounts& accounts() const { return accounts_; }
  const trace::Site& site(int64_t id) const { return accounts_.site(id); }
  void for_blocks_in_use(const std::function<void(uint64_t, const Block&, const trace::Site&)>& visit);

  // For the monitor.
  Readings& readings() { return readings_; }
  bool add_sample(const DeviceSample& sample, bool is_at_failure);

  bool has_backlog() const { return events_.has_backlog(); }

  // To keep the trace within its size. Returns false if no more history can go.
  bool thin() { return accounts_.thin(); }
  std::vector<const char*> take_notices() { return accounts_.take_notices(); }

  // Adds the rows that changed since the last call.
  void take_changes(bool final, trace::Rows& out);

 private:
  Blocks& blocks(trace::Space space) { return memory_.blocks(space); }
  RARE void apply_in_order(const trace::Event& event);
  void dispatch(const trace::Event& event);
  HOT_PATH void apply_to_tensor(const trace::Event& event);
  void follow_call(const trace::Event& event);
  void allocate(const trace::Event& event);
  void on_change(uint64_t address, const Block& block, int64_t bytes, bool ends, int64_t time_ns);
  void mark_workspace(const trace::Event& event);

  Accounts accounts_;
  Visits visits_;
  EventList events_;
  Memory memory_{std::bind_front(&Ledger::on_change, this)};
  Phases phases_;
  Loops loops_;
  Modules modules_;
  NodeOwners node_owners_;
  Peaks peaks_{memory_, accounts_};
  Kinds kinds_{blocks(trace::Space::kTensor), accounts_, modules_};
  Iterations iterations_{blocks(trace::Space::kTensor), accounts_, kinds_, modules_};
  Suspects suspects_{blocks(trace::Space::kTensor), blocks(trace::Space::kHost), accounts_};
  Readings readings_{memory_, accounts_};
  Failures failures_{memory_, accounts_, phases_, loops_, kinds_, iterations_, readings_, events_};
  Tally tally_;
  // By site and thread, the iteration in which it was first given a workspace.
  std::map<std::pair<int64_t, uint32_t>, int64_t> first_workspaces_;
  bool growth_alert_ = false, frees_in_backward_ = false;
  std::deque<trace::Event> held_back_;
  bool holds_back_driver_ = false;
  int64_t commits_ = 0;
};

}  // namespace gpumemtrace::aggregate
