#include "analyzer/output/cupti.h"

#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer {

static Json cupti_totals_json(const trace::CuptiTotals& totals) {
  return {{"device", device_json(totals.device)},      {"kind", totals.kind},
          {"allocations", totals.allocations},         {"frees", totals.frees},
          {"allocated_bytes", totals.allocated_bytes}, {"freed_bytes", totals.freed_bytes}};
}

Json cupti_json(const trace::Trace& trace) {
  return {{"state", trace.process.cupti}, {"totals", array_of(trace.cupti_totals, cupti_totals_json)}};
}

void print_cupti(Terminal& out, const trace::Trace& trace) {
  int64_t records = 0;
  for (const trace::CuptiTotals& totals : trace.cupti_totals) records += totals.allocations + totals.frees;
  out.line(Terminal::Style::kFaint, "CUPTI: {} ({})", count_text(records, "memory record"),
           trace.process.cupti);
}

Json cupti_page_json(const Summary&) { return Json::object(); }

}  // namespace gpumemtrace::analyzer
