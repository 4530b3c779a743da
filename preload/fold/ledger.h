// Folds events into the rows of a trace. It knows which blocks are live; one thread uses it.
#pragma once
#include <array>
#include <map>
#include <unordered_map>

#include "preload/fold/accounts.h"
#include "preload/fold/event_list.h"
#include "preload/fold/visits.h"

namespace gpumemtrace::fold {

class Ledger {
 public:
  static constexpr int64_t kMaxStoredFailures = 64;

  explicit Ledger(bool full) : events_(full) {}

  // An event's stacks must be added before it is applied.
  void add_stacks(const std::vector<trace::Stack>& stacks) { visits_.add_stacks(stacks); }
  bool knows(trace::StackId stack) const { return visits_.knows(stack); }

  void apply(const trace::Event& event);

  bool has_backlog() const { return events_.has_backlog(); }

  // Adds the rows that changed since the last call.
  void take_changes(bool final, trace::Rows& out);

 private:
  struct Block {
    int64_t site, bytes, born_ns;
    int references;
  };
  struct Mapping {
    uint64_t handle;
    int64_t born_ns;
  };
  using Blocks = std::unordered_map<uint64_t, Block>;

  Blocks& blocks(trace::Space space) { return blocks_[static_cast<size_t>(space)]; }
  void dispatch(const trace::Event& event);
  void allocate(const trace::Event& event);
  void retain(uint64_t handle);
  void drop_reference(trace::Space space, uint64_t address, int64_t time_ns);
  void release(uint64_t address, const Block& block, int64_t time_ns);
  void map(const trace::Event& event);
  void unmap(const trace::Event& event);
  void fail(const trace::Event& event);

  Accounts accounts_;
  Visits visits_;
  EventList events_;
  std::array<Blocks, 4> blocks_;
  std::map<uint64_t, Mapping> mappings_;
  std::vector<trace::Event> held_back_;
  int64_t failure_count_ = 0;
  std::vector<trace::Failure> new_failures_;
  std::vector<trace::Holding> new_holdings_;
};

}  // namespace gpumemtrace::fold
