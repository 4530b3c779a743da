// Follows NVTX's ranges and the job's own phases. They are kept apart from the agent's calls, which they need
// not nest with, and they give an allocation nothing but a name: no category, no stage and no iteration.
#pragma once
#include <map>

#include "preload/aggregate/phase_totals.h"
#include "preload/system/hot_path.h"
#include "trace/event.h"

namespace gpumemtrace::aggregate {

class Ranges {
 public:
  explicit Ranges(const DeviceBytes& tensor_bytes) : tensor_bytes_(tensor_bytes) {}

  void apply(const trace::Event& event, bool is_outermost, PhaseTotals& totals);

  // The innermost range around all the requests that this stack has made, or 0.
  int64_t phase_of(const trace::Event& request);

  // Notes the ranges around an allocation, whatever phase its site has.
  void follow_site(const trace::Site& site, uint32_t thread) {
    if (!names_.empty()) [[unlikely]]
      narrow_to_open(site, thread);
  }

  // The range that began last of those that are open, or 0.
  int64_t latest_phase() const { return open_.empty() ? 0 : open_.back().named->row.phase; }

  // Ranges count the driver's bytes until there is a tensor, and from then on only tensors.
  void set_driver_bytes(int device, int64_t bytes);
  void reach_tensor_bytes(int device, int64_t bytes, PhaseTotals& totals);
  void count_allocation();

  // Call it before the totals' own, to which it adds the ranges that are under way.
  void take_changes(PhaseTotals& totals, std::vector<CallSoFar>& under_way, trace::Rows& out);

 private:
  // Ranges of one name can overlap. Each one's beginning and end starts a new span, so no byte counts
  // twice.
  struct Named {
    trace::NvtxRange row;
    int64_t open = 0;
    OpenCall span;
  };
  struct Open {
    uint64_t owner, domain;
    uint32_t thread;
    Named* named;
  };
  struct AroundSite {
    std::vector<int64_t> phases;
    std::pair<int64_t, uint32_t> checked;  // `changes_` and the thread, when it was last narrowed
  };
  void narrow_to_open(const trace::Site& site, uint32_t thread);
  void end(std::vector<Open>::iterator range, PhaseTotals& totals);
  RARE void switch_to_tensors(PhaseTotals& totals);
  void reach(int device, int64_t bytes);
  const DeviceBytes& live() const { return has_tensors_ ? tensor_bytes_ : driver_bytes_; }
  RARE std::vector<int64_t> around(uint32_t thread) const;

  std::vector<Open> open_;  // the oldest first
  std::map<const trace::RangeName*, Named> names_;
  std::unordered_map<uint64_t, std::vector<int64_t>> around_stacks_;
  std::unordered_map<int64_t, AroundSite> around_sites_;
  std::map<int64_t, int64_t> unwritten_sites_;  // each with its innermost range
  int64_t changes_ = 0;                         // how often a range has begun or ended
  const DeviceBytes& tensor_bytes_;
  DeviceBytes driver_bytes_;
  bool has_tensors_ = false, changed_ = false;
};

}  // namespace gpumemtrace::aggregate
