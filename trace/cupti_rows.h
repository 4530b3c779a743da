// One struct for each table of cupti.sql.
#pragma once
#include "trace/named.h"
#include "trace/row.h"

namespace gpumemtrace::trace {

struct CuptiSession {
  int64_t id = 1;
  std::optional<std::string> library{};
  std::optional<int64_t> version{};
  bool is_jobs_own = false, wants_work = false;
  std::optional<std::string> work_refusal{};
  std::optional<int64_t> left_ns{};
  int64_t lost_records = 0;
  TRACE_ROW(cupti_session, id, library, version, is_jobs_own, wants_work, work_refusal, left_ns, lost_records)
};

struct CuptiTotals {
  int device = 0;
  std::string kind{};
  int64_t allocations = 0, frees = 0, allocated_bytes = 0, freed_bytes = 0;
  TRACE_ROW(cupti_totals, device, kind, allocations, frees, allocated_bytes, freed_bytes)
};

struct CuptiRecord {
  int64_t id = 0, time_ns = 0;
  int device = 0;
  std::string kind{};
  int64_t address = 0, bytes = 0;
  TRACE_ROW(cupti_records, id, time_ns, device, kind, address, bytes)
};

struct CuptiPool {
  int device = 0;
  int64_t address = 0, bytes = 0, peak_bytes = 0, peak_used_bytes = 0;
  std::optional<int64_t> release_threshold{};
  bool destroyed = false;
  TRACE_ROW(cupti_pools, device, address, bytes, peak_bytes, peak_used_bytes, release_threshold, destroyed)
};

struct CuptiVariable {
  int device = 0;
  std::string name{};
  int64_t bytes = 0;
  TRACE_ROW(cupti_variables, device, name, bytes)
};

enum class Load : uint8_t { kModule, kFunction };
constexpr auto names_of(Load) { return names("module", "function"); }

struct CuptiLoads {
  Load kind = Load::kModule;
  int64_t loads = 0, duration_ns = 0;
  TRACE_ROW(cupti_loads, kind, loads, duration_ns)
};

enum class Work : uint8_t { kKernel, kToDevice, kToHost, kOtherCopy };
constexpr auto names_of(Work) { return names("kernel", "to-device", "to-host", "other-copy"); }

struct CuptiKernel {
  int64_t id = 0;
  std::string name{};
  int64_t launches = 0, busy_ns = 0;
  TRACE_ROW(cupti_kernels, id, name, launches, busy_ns)
};

struct CuptiWindow {
  int device = 0;
  Work kind = Work::kKernel;
  int64_t position = 0, start_ns = 0, end_ns = 0, count = 0, busy_ns = 0, bytes = 0, longest_ns = 0,
          longest_kernel = 0;
  TRACE_ROW(cupti_windows, device, kind, position, start_ns, end_ns, count, busy_ns, bytes, longest_ns,
            longest_kernel)
};

struct CuptiWork {
  int64_t id = 0;
  int device = 0;
  Work kind = Work::kKernel;
  int64_t stream = 0, start_ns = 0, end_ns = 0, bytes = 0, kernel = 0;
  TRACE_ROW(cupti_work, id, device, kind, stream, start_ns, end_ns, bytes, kernel)
};

struct NvtxRange {
  int64_t phase = 0;
  Layer layer = Layer::kTensor;
  bool allocates = false;
  TRACE_ROW(nvtx_ranges, phase, layer, allocates)
};

struct SiteRange {
  static constexpr bool kMayBeAbsent = true;
  int64_t site = 0, phase = 0;
  TRACE_ROW(site_ranges, site, phase)
};

struct CuptiRows {
  std::vector<NvtxRange> nvtx_ranges;
  std::vector<SiteRange> site_ranges;
  std::vector<CuptiTotals> cupti_totals;
  std::vector<CuptiRecord> cupti_records;
  std::vector<CuptiSession> cupti_session;
  std::vector<CuptiPool> cupti_pools;
  std::vector<CuptiVariable> cupti_variables;
  std::vector<CuptiLoads> cupti_loads;
  std::vector<CuptiKernel> cupti_kernels;
  std::vector<CuptiWindow> cupti_windows;
  std::vector<CuptiWork> cupti_work;

  auto aggregate_cupti_tables() {
    return std::tie(nvtx_ranges, site_ranges, cupti_session, cupti_totals, cupti_pools, cupti_variables,
                    cupti_loads, cupti_kernels, cupti_windows);
  }
  auto listed_cupti_tables() { return std::tie(cupti_records, cupti_work); }
};

}  // namespace gpumemtrace::trace
