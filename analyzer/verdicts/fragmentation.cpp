// Memory that PyTorch has reserved, and that no tensor uses or can use.
#include "analyzer/model/history.h"
#include "analyzer/verdicts/rules.h"
#include "trace/users_code.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using trace::Site;
using trace::Trace;

bool has_pool_for_cache(const Trace& trace) {
  return std::ranges::any_of(
      trace.sites, [](const Site& site) { return site.in_cache && site.backing == trace::Backing::kPool; });
}

bool is_still_building_up(const Trace& trace, const FailureSummary& failure) {
  const trace::Category category = trace.category(failure.phase);
  return is_copying(category) || (category == trace::Category::kTrain && !failure.is_estimated &&
                                  (failure.progress.steps < kStepsToSettle || failure.starts_later_stage()));
}

void advise_setting(const Trace& trace, Finding& finding) {
  if (has_fixed_segments(trace)) finding.remedies.push_back({RemedyId::kExpandableSegments, finding.bytes});
}

// Finds a request that was refused although the free pieces of the cache add up to enough.
std::optional<Finding> free_pieces_at(const Trace& trace, const FailureSummary& failure) {
  using Reason = causes::FreePieces::Reason;
  // Where the free pieces of a stream-ordered pool lie is the driver's secret.
  if (has_pool_for_cache(trace)) return std::nullopt;
  const int64_t idle = failure.idle_bytes();
  // Even in one piece, it would have been too little.
  if (failure.limit_bytes ? failure.need_bytes > *failure.limit_bytes : idle < failure.requested_bytes)
    return std::nullopt;
  // No more than is always idle.
  if (idle < kNotableIdleCache.of(failure.reserved_bytes)) return std::nullopt;

  std::vector<Share> pins;
  for (const trace::Holding& holding : trace.holdings) {
    if (holding.failure == failure.id && holding.stranded_bytes)
      pins.push_back({&trace.site(holding.site), holding.stranded_bytes, holding.blocks});
  }
  Finding finding{.verdict = Verdict::kFragmentation, .layer = Layer::kReserved, .bytes = idle};
  attribute_to(trace, pins, finding);
  place_at(failure, finding);
  causes::FreePieces pieces{failure.requested_bytes, failure.largest_free_bytes};
  if (total_of(pins) >= kMost.of(idle)) {
    advise_setting(trace, finding);
    finding.remedies.push_back({RemedyId::kLongLivedFirst, total_of(pins)});
  } else {
    const bool keeps_cache = Facts(trace, trace::kNoFailure).text("throw_on_cudamalloc_oom").has_value();
    pieces.reason = keeps_cache ? Reason::kCacheNotEmptied : Reason::kOtherPools;
    finding.lines = {failure.request};
    finding.holders.clear();
    finding.remedies.push_back(
        {keeps_cache ? RemedyId::kAllowEmptyingCache : RemedyId::kShareGraphPool, idle});
  }
  finding.cause = pieces;
  return finding;
}

void explain_segments(const Trace& trace, const Share& largest, causes::OverReserved& cause,
                      Finding& finding) {
  using Reason = causes::OverReserved::Reason;
  const auto size = [](const trace::SiteWindow& window) {
    return (window.last_bytes - window.least_bytes) / window.hits;
  };
  cause.segments = largest.blocks;
  if (const History history = history_of(trace, *largest.site); !history.empty()) {
    cause.early_segment_bytes = size(history[kWarmUpSegments.of(std::ssize(history))]);
    cause.late_segment_bytes = size(history.back());
  }
  if (largest.site->stage == trace::Stage::kCapture) {
    cause.reason = Reason::kGraphPools;
    finding.remedies.push_back({RemedyId::kCaptureIntoOnePool, finding.bytes});
  } else if (cause.late_segment_bytes > kGrownSegment.of(cause.early_segment_bytes)) {
    cause.reason = Reason::kGrowingTensors;
    advise_setting(trace, finding);
    finding.remedies.push_back({RemedyId::kLargestInputFirst, finding.bytes});
  } else {
    finding.remedies.push_back({RemedyId::kReuseStream, finding.bytes});
    advise_setting(trace, finding);
  }
}

// Finds reserved memory that peaks at several times the tensors.
std::optional<Finding> over_reserving_on(const Case& job, const trace::LayerTotals& tensors) {
  const Trace& trace = job.trace;
  const trace::LayerTotals* reserved = totals_of(trace, tensors.device, Layer::kReserved);
  // The cache is not PyTorch's to lay out.
  if (!reserved || has_pool_for_cache(trace)) return std::nullopt;
  // The cache grew for a request that failed.
  if (std::ranges::count(trace.failures, tensors.device, &trace::Failure::device)) return std::nullopt;
  // It grew with a leak, which is the finding.
  if (job.leaked_tensor_bytes(tensors.device) >= kDominantLeak.of(tensors.peak_bytes)) return std::nullopt;
  std::vector<Share> segments = shares_at_peak(trace, tensors.device, Layer::kDriver);
  std::erase_if(segments, [](const Share& share) { return !share.site->in_cache; });
  // Tensors may have filled the segments that are older than a snapshot's history.
  int64_t explained_bytes = 0;
  for (const Share& share : segments)
    explained_bytes += is_under_function(trace, *share.site, trace::kBeforeHistory) ? share.bytes : 0;
  explained_bytes = std::max(explained_bytes, tensors.peak_bytes);
  // No more than inputs of varying size leave idle.
  if (reserved->peak_bytes <
      std::max(kReservedTimesTensors * explained_bytes, explained_bytes + kLeastOverReserved))
    return std::nullopt;
  // There is no line to name.
  if (segments.empty()) return std::nullopt;

  // As sites of the reserved layer, so that their lines are Python's and are not left to their tensors.
  std::vector<Site> sites;
  sites.reserve(segments.size());
  for (Share& share : segments) {
    sites.emplace_back(*share.site).layer = Layer::kReserved;
    share.site = &sites.back();
  }
  Finding finding{.verdict = Verdict::kFragmentation,
                  .device = tensors.device,
                  .layer = Layer::kReserved,
                  .bytes = reserved->peak_bytes - tensors.peak_bytes};
  attribute_to(trace, segments, finding);
  causes::OverReserved cause{reserved->peak_bytes, tensors.peak_bytes};
  explain_segments(trace, std::ranges::max(segments, {}, &Share::bytes), cause, finding);
  finding.cause = cause;
  return finding;
}

}  // namespace

std::optional<Finding> explain_by_dominant_cache(const Case& job, const FailureSummary& failure) {
  // With less idle, other causes are tried first.
  if (failure.idle_bytes() < kDominantIdleCache.of(failure.reserved_bytes)) return std::nullopt;
  return free_pieces_at(job.trace, failure);
}

std::optional<Finding> explain_by_fragmentation(const Case& job, const FailureSummary& failure) {
  // The request is only the next of many, so room for it does not show that the work would have fitted.
  if (is_still_building_up(job.trace, failure)) return std::nullopt;
  return free_pieces_at(job.trace, failure);
}

std::vector<Finding> find_over_reserving(const Case& job) {
  std::vector<Finding> findings;
  for (const trace::LayerTotals& tensors : job.tensor_layers()) {
    if (auto finding = over_reserving_on(job, tensors)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace gpumemtrace::analyzer
