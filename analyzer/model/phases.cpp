#include "analyzer/model/phases.h"

#include "trace/marks.h"

namespace gpumemtrace::analyzer {

bool PhaseSummary::is_telling() const {
  const bool is_mark = phase->name.starts_with(trace::kMarkPrefix);
  const bool says_nothing = range ? is_outranked || (!is_mark && !range->allocates && net_bytes == 0)
                                  : (phase->category == trace::Category::kOther && net_bytes == 0) ||
                                        phase->name.ends_with(".backward");
  return phase->outer_calls > 0 && peak_bytes > 0 && !says_nothing;
}

static void rank_ranges(std::vector<PhaseSummary>& phases) {
  constexpr size_t kMostTellingRanges = 12;
  std::vector<PhaseSummary*> ranges;
  for (PhaseSummary& summary : phases) {
    if (summary.range && summary.is_telling()) ranges.push_back(&summary);
  }
  std::ranges::stable_sort(ranges, std::greater(), [](const PhaseSummary* summary) {
    return std::pair(std::abs(summary->net_bytes), summary->peak_bytes);
  });
  for (size_t rank = kMostTellingRanges; rank < ranges.size(); ++rank) ranges[rank]->is_outranked = true;
}

std::vector<PhaseSummary> summarise_phases(const trace::Trace& trace) {
  std::vector<PhaseSummary> phases;
  phases.reserve(trace.phases.size());
  for (const trace::Phase& phase : trace.phases) phases.push_back({&phase});
  for (const trace::PhaseDevice& row : trace.phase_devices) {
    PhaseSummary& summary = phases[row.phase - 1];
    summary.net_bytes += row.net_bytes;
    summary.net_bytes_after_first += row.net_bytes - row.first_net_bytes;
    summary.peak_bytes = std::max(summary.peak_bytes, row.peak_bytes);
    summary.devices.push_back(row);
  }
  for (const trace::NvtxRange& range : trace.nvtx_ranges) {
    if (range.phase >= 1 && range.phase <= std::ssize(phases)) phases[range.phase - 1].range = &range;
  }
  rank_ranges(phases);
  return phases;
}

}  // namespace gpumemtrace::analyzer
