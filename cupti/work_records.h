// Aggregates CUPTI's records of kernels and copies into a bounded number of windows. They arrive in any
// order.
#pragma once
#include <cupti_activity.h>

#include <array>
#include <bitset>
#include <map>
#include <set>

#include "trace/rows.h"

namespace gpumemtrace::cupti {

class WorkRecords {
 public:
  static constexpr size_t kWindows = 1024, kMostKernels = 2048;

  // `origin_ns` is CUPTI's timestamp for the beginning of the trace.
  WorkRecords(bool full, int64_t origin_ns) : full_(full), origin_ns_(origin_ns) {}

  // Records of other kinds are ignored. False if CUPTI could not tell when the work ran.
  bool add(const CUpti_Activity& record);
  void take_changes(trace::Rows& out);

 private:
  struct Lane {
    std::array<trace::CuptiWindow, kWindows> windows{};
    std::bitset<kWindows> changed;
    int64_t width_ns = 1;

    void add(size_t position, const trace::CuptiWindow& more);
    void widen();
  };
  template <class Record>
  bool add_work(const Record& record, trace::CuptiWork work, const char* kernel_name = nullptr);
  int64_t count_launch(const char* name, int64_t busy_ns);

  const bool full_;
  const int64_t origin_ns_;
  int64_t count_ = 0;
  std::map<std::pair<int, trace::Work>, Lane> lanes_;
  std::map<std::string, trace::CuptiKernel, std::less<>> kernels_;
  std::set<const trace::CuptiKernel*> changed_kernels_;
  std::vector<trace::CuptiWork> pending_;
};

}  // namespace gpumemtrace::cupti
