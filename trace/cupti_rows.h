// One struct for each table of cupti.sql.
#pragma once
#include "trace/row.h"

namespace gpumemtrace::trace {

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

struct CuptiRows {
  std::vector<CuptiTotals> cupti_totals;
  std::vector<CuptiRecord> cupti_records;

  auto folded_cupti_tables() { return std::tie(cupti_totals); }
  auto listed_cupti_tables() { return std::tie(cupti_records); }
};

}  // namespace gpumemtrace::trace
