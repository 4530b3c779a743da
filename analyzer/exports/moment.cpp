#include "analyzer/exports/moment.h"

namespace gpumemtrace::analyzer::exports {

const FailureSummary* failure_of(const ProcessSummary& process) {
  if (const FailureSummary* fatal = process.fatal_failure()) return fatal;
  return process.failures.empty() ? nullptr : &process.failures.back();
}

trace::Layer main_layer(const trace::Trace& trace, int device) {
  if (device == trace::kHost) return trace::Layer::kPinned;
  return totals_of(trace, device, trace::Layer::kTensor) ? trace::Layer::kTensor : trace::Layer::kDriver;
}

std::vector<Share> shares_at(const trace::Trace& trace, int device, trace::Layer layer,
                             const trace::Failure& failure) {
  std::vector<Share> shares;
  for (const trace::Holding& holding : trace.holdings) {
    const trace::Site& site = trace.site(holding.site);
    if (holding.failure == failure.id && site.device == device && site.layer == layer && holding.bytes)
      shares.push_back({&site, holding.bytes, holding.blocks});
  }
  return shares;
}

std::vector<Share> shares_at(const ProcessSummary& process, int device, trace::Layer layer, Moment moment) {
  const trace::Trace& trace = *process.trace;
  if (moment == Moment::kPeak) return shares_at_peak(trace, device, layer);
  if (moment == Moment::kFailure) {
    const FailureSummary* failure = failure_of(process);
    return failure ? shares_at(trace, device, layer, *failure) : std::vector<Share>();
  }
  return shares_at_end(trace, device, layer);
}

int64_t time_at(const ProcessSummary& process, int device, trace::Layer layer, Moment moment) {
  const trace::LayerTotals* totals = totals_of(*process.trace, device, layer);
  const FailureSummary* failure = failure_of(process);
  if (moment == Moment::kPeak && totals) return totals->peak_ns;
  return moment == Moment::kFailure && failure ? failure->time_ns : process.trace->process.duration_ns;
}

}  // namespace gpumemtrace::analyzer::exports
