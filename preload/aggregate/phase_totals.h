// Counts each phase's calls, and what they did to each device's memory.
#pragma once
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "preload/aggregate/phase_spans.h"
#include "preload/system/hot_path.h"

namespace gpumemtrace::aggregate {

// Indexed by device; those beyond the end have none.
using DeviceBytes = std::vector<int64_t>;

struct OpenCall {
  int64_t phase = 0;
  bool is_first = false;
  DeviceBytes before{}, peak{};
  bool is_outermost = false;

  void reach(int device, int64_t bytes);
};

struct CallSoFar {
  const OpenCall* call;
  const DeviceBytes* live;
};

class PhaseTotals {
 public:
  // Threads read the clock before they take their place in the queue, so it can seem to go back.
  void advance_to(int64_t time_ns) { now_ns_ = std::max(now_ns_, time_ns); }
  int64_t now_ns() const { return now_ns_; }

  RARE OpenCall begin(const trace::EntryPoint& entry, bool is_outermost, const DeviceBytes& live);
  RARE void end(const OpenCall& call, const DeviceBytes& live);
  // Goes on with a call that has been ended, without counting another.
  OpenCall resume(const OpenCall& call, const DeviceBytes& live);
  void rename(int64_t phase, const char* name);
  // Rows that were written for this many devices are overwritten.
  RARE void forget_bytes(int64_t phase, size_t devices);

  // The calls that are under way are counted as far as they have come.
  void take_changes(const std::vector<CallSoFar>& open, trace::Rows& out);

 private:
  struct Account {
    trace::Phase row;
    std::vector<trace::PhaseDevice> devices{};
    int64_t most_moved = 0;
    bool changed = true, was_reset = false;
    void add(const OpenCall& call, const DeviceBytes& live);
  };

  std::vector<Account> accounts_;
  std::vector<PhaseSpans> spans_;  // of the outermost calls, beside `accounts_`
  int64_t now_ns_ = 0;
  std::unordered_map<const trace::EntryPoint*, int64_t> ids_;
};

}  // namespace gpumemtrace::aggregate
