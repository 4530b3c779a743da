#include "analyzer/output/page/allowance.h"

namespace gpumemtrace::analyzer {

PageAllowance page_allowance(const Summary& summary, const ProcessSummary& process, int runs) {
  const auto gpus_of = [](const ProcessSummary& one) {
    return static_cast<double>(std::max<size_t>(1, one.devices.size() - one.devices.count(trace::kHost)));
  };
  double gpus = 0;
  for (const ProcessSummary& one : summary.processes) gpus += gpus_of(one);
  constexpr size_t kFavouredFindings = 2;
  const bool is_favoured = std::ranges::any_of(
      std::span(summary.findings).first(std::min(summary.findings.size(), kFavouredFindings)),
      [&](const Finding& finding) { return finding.process == process.index; });
  const double share = std::max(1 / gpus, is_favoured ? 0.5 / gpus_of(process) : 0) / runs;
  const auto part = [&](double all, double least) {
    return static_cast<size_t>(std::max(least, all * share));
  };
  return {.windows = part(4096, 12),
          .slices = part(2048, 4),
          .sites = part(3000, 4),
          .changes = part(80'000, 200),
          .spans = part(2048, 4)};
}

std::set<const DeviceSummary*> gpus_in_detail(const Summary& summary) {
  constexpr size_t kMostGpus = 8;
  struct Candidate {
    const DeviceSummary* device;
    std::tuple<bool, bool, int64_t> priority;
  };
  std::vector<Candidate> candidates;
  for (const ProcessSummary& process : summary.processes) {
    for (const auto& entry : process.devices) {
      const int number = entry.first;
      if (number == trace::kHost || !entry.second.peak) continue;
      const bool has_finding = std::ranges::any_of(summary.findings, [&](const Finding& finding) {
        return finding.process == process.index && finding.device == number;
      });
      const FailureSummary* fatal = process.fatal_failure();
      int64_t fullest = 0;
      for (const trace::LayerTotals& totals : process.trace->layers) {
        if (totals.device == number) fullest = std::max(fullest, totals.peak_bytes);
      }
      candidates.push_back({&entry.second, {has_finding, fatal && fatal->device == number, fullest}});
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::priority);
  std::set<const DeviceSummary*> gpus;
  for (const Candidate& one : std::span(candidates).first(std::min(candidates.size(), kMostGpus)))
    gpus.insert(one.device);
  return gpus;
}

}  // namespace gpumemtrace::analyzer
