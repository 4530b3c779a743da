// Turns CUPTI's memory activity records into rows: allocations, pools, static variables and loads of code.
#pragma once
#include <cupti_activity.h>

#include <map>

#include "trace/rows.h"

namespace gpumemtrace::cupti {

class MemoryRecords {
 public:
  static constexpr int64_t kListedWhenAggregated = 10'000;

  // `origin_ns` is CUPTI's timestamp for the beginning of the trace.
  MemoryRecords(bool full, int64_t origin_ns) : full_(full), origin_ns_(origin_ns) {}

  // Records of other kinds are ignored.
  void add(const CUpti_Activity& record);
  void take_changes(trace::Rows& out);

 private:
  struct Pool {
    trace::CuptiPool row;
    uint64_t latest = 0;
    bool changed = true;
  };
  struct PoolState {
    uint64_t timestamp, address, bytes, used_bytes, release_threshold;
    bool destroyed = false;
  };
  void add_memory(const CUpti_ActivityMemory3& memory);
  void add_variable(int device, const char* name, int64_t bytes);
  void add_pool(int device, const PoolState& state);
  void add_overhead(const CUpti_ActivityOverhead& overhead);

  const bool full_;
  const int64_t origin_ns_;
  int64_t count_ = 0;
  std::map<std::pair<int, std::string_view>, trace::CuptiTotals> totals_;
  std::map<std::pair<int, uint64_t>, Pool> pools_;
  std::map<std::pair<int, std::string>, int64_t> variables_;
  std::map<trace::Load, trace::CuptiLoads> loads_;
  std::vector<trace::CuptiRecord> pending_;
  std::vector<trace::CuptiVariable> new_variables_;
};

}  // namespace gpumemtrace::cupti
