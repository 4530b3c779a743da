#include "analyzer/model/gpu_work.h"

#include <fmt/format.h>

#include "analyzer/model/quantities.h"
#include "analyzer/symbols/demangle.h"

namespace gpumemtrace::analyzer {

std::string symbol_text(const std::string& symbol) {
  constexpr size_t kLongest = 160;
  std::string text = symbols::demangled(symbol);
  if (text.starts_with("void ")) text.erase(0, text.find(' ') + 1);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

// A module that was loaded before CUPTI started can be unloaded after.
std::map<int, int64_t> static_bytes_of(const trace::Trace& trace) {
  std::map<int, int64_t> bytes;
  for (const trace::CuptiTotals& totals : trace.cupti_totals) {
    if (totals.kind.ends_with("static") && totals.allocated_bytes > totals.freed_bytes)
      bytes[totals.device] += totals.allocated_bytes - totals.freed_bytes;
  }
  return bytes;
}

std::map<trace::Work, WorkTotals> work_totals_of(const trace::Trace& trace) {
  std::map<trace::Work, WorkTotals> all;
  for (const trace::CuptiWindow& window : trace.cupti_windows) {
    WorkTotals& totals = all[window.kind];
    totals = {totals.count + window.count, totals.busy_ns + window.busy_ns, totals.bytes + window.bytes};
  }
  return all;
}

std::optional<std::string> missing_work_note(const trace::Trace& trace) {
  if (trace.cupti_session.empty() || !trace.cupti_session.front().wants_work) return std::nullopt;
  const trace::CuptiSession& session = trace.cupti_session.front();
  if (!session.version)
    return fmt::format("kernels and copies were not recorded (CUPTI: {})", trace.process.cupti);
  if (session.work_refusal) return "CUPTI refused to record kernels or copies: " + *session.work_refusal;
  if (session.left_ns) {
    return fmt::format("kernels and copies were recorded for the first {:.3g} s only (CUPTI: {})",
                       static_cast<double>(*session.left_ns) / 1e9, trace.process.cupti);
  }
  if (!session.lost_records) return std::nullopt;
  return "some kernels or copies may be missing: CUPTI lost " + count_text(session.lost_records, "record");
}

}  // namespace gpumemtrace::analyzer
