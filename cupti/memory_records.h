// Turns CUPTI's memory activity records into rows. Any thread may use it.
#pragma once
#include <cupti_activity.h>

#include <map>
#include <mutex>

#include "trace/rows.h"

namespace gpumemtrace::cupti {

class MemoryRecords {
 public:
  static constexpr int64_t kListedWhenFolded = 10'000;

  // `origin_ns` is CUPTI's timestamp for the beginning of the trace.
  MemoryRecords(bool full, int64_t origin_ns) : full_(full), origin_ns_(origin_ns) {}

  // Records of other kinds are ignored.
  void add(const CUpti_Activity& record);
  void take_changes(trace::Rows& out);

 private:
  const bool full_;
  const int64_t origin_ns_;
  std::mutex mutex_;
  int64_t count_ = 0;
  std::map<std::pair<int, std::string_view>, trace::CuptiTotals> totals_;
  std::vector<trace::CuptiRecord> pending_;
};

}  // namespace gpumemtrace::cupti
