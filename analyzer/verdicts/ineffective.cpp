// Ways of saving memory that are turned on and save nothing.
#include <cmath>

#include "analyzer/model/history.h"
#include "analyzer/verdicts/rules.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Kind;
using trace::Stage;
using trace::Trace;

struct Peak {
  const trace::LayerTotals& totals;
  std::vector<Share> shares;
  Breakdown kinds;
  Facts facts;

  template <class Predicate>
  std::vector<Share> where(Predicate holds) const {
    std::vector<Share> chosen;
    std::ranges::copy_if(shares, std::back_inserter(chosen),
                         [&](const Share& share) { return holds(*share.site); });
    return chosen;
  }
};

// What the site still held of earlier steps, as the pass that was under way at `time_ns` began.
int64_t bytes_of_earlier_steps(History history, int64_t time_ns) {
  // It ran in one pass only.
  if (history.size() < 2) return 0;
  // It is emptied from time to time, as by the one backward pass of several forward passes.
  if (std::ranges::count(history.subspan((history.size() - 1) / 2), 0, &trace::SiteWindow::least_bytes))
    return 0;
  const size_t index = std::clamp<size_t>(until(history, time_ns - 1).size(), 1, history.size() - 1);
  const trace::SiteWindow &window = history[index], &previous = history[index - 1];
  // A window can span many passes, through which the floor rises as it did in the window before.
  const int64_t rise = std::max<int64_t>(0, window.least_bytes - previous.least_bytes) / previous.hits;
  return window.least_bytes + rise * (window.hits - 1);
}

// Checkpointing bears only on what one step keeps for itself. What leaks from passes is another finding, and
// a site's `model_bytes` include the workspace that cuBLAS took there.
std::vector<Share> steps_own_shares(const Trace& trace, const trace::LayerTotals& tensors) {
  std::vector<Share> shares = shares_at_peak(trace, tensors.device, tensors.layer);
  for (Share& share : shares) {
    if (share.site->stage != Stage::kForward && share.site->stage != Stage::kBackward) continue;
    const int64_t earlier = bytes_of_earlier_steps(history_of(trace, *share.site), tensors.peak_ns);
    const int64_t own = std::max<int64_t>(0, share.bytes - share.site->model_bytes - earlier);
    share.blocks = std::llround(static_cast<double>(share.blocks) * static_cast<double>(own) /
                                static_cast<double>(share.bytes));
    share.bytes = own;
  }
  return shares;
}

Finding finding_of(const Trace& trace, const Peak& peak, const std::vector<Share>& shares, Cause cause,
                   RemedyId remedy, int64_t saving) {
  Finding finding{.verdict = Verdict::kIneffective,
                  .cause = std::move(cause),
                  .device = peak.totals.device,
                  .bytes = saving,
                  .remedies = {{remedy, saving}}};
  attribute_to(trace, shares, finding);
  finding.holders.clear();
  return finding;
}

bool is_recomputed(const Trace& trace, const trace::Site& site) {
  return site.stage == Stage::kBackward && is_checkpointed(trace, site) &&
         trace.frame(trace.stack(site.stack).frame).function != "_engine_run_backward";
}

// Finds modules that have checkpointing turned on, in a job that never called it.
std::optional<Finding> checkpointing_that_never_ran(const Trace& trace, const Peak& peak) {
  const int64_t modules = peak.facts.number("checkpointing_modules").value_or(0);
  // It is off, or it ran.
  if (!modules || has_checkpointed(trace)) return std::nullopt;
  const std::vector<Share> kept = peak.where([&](const trace::Site& site) {
    return site.stage == Stage::kForward && trace.category(site.phase) == trace::Category::kTrain;
  });
  // One block's activations would still be live.
  const int64_t blocks = std::max<int64_t>(modules, 2),
                saving = kBlockInterior.of(total_of(kept) / blocks * (blocks - 1));
  // There is little to save.
  if (saving < kLeastSaving) return std::nullopt;
  const int64_t in_eval = peak.facts.number("checkpointing_modules_in_eval").value_or(0);
  return finding_of(trace, peak, kept, causes::CheckpointingNeverRan{total_of(kept), modules, in_eval},
                    in_eval ? RemedyId::kTrainingMode : RemedyId::kCallCheckpoint, saving);
}

// Finds checkpointing with one segment. Backward runs it again, which brings back every activation at once.
std::optional<Finding> checkpointing_in_one_piece(const Trace& trace, const Peak& peak) {
  const int64_t backwards = trace.process.progress.backwards;
  const std::vector<Share> again =
      peak.where([&](const trace::Site& site) { return is_recomputed(trace, site); });
  int64_t blocks = 0;
  for (const Share& share : again) blocks += share.blocks;
  const auto is_all_live_at_once = [&](const Share& share) {
    return share.blocks >= kFewestLayersInSegment &&
           share.site->allocations <= kRecomputedAtOnce.of(share.blocks * backwards);
  };
  // With several segments, each backward pass makes many times the blocks that are live at once.
  if (blocks < kFewestRecomputedTensors || std::ranges::none_of(again, is_all_live_at_once))
    return std::nullopt;
  // The segment is small, or does not set the peak.
  if (total_of(again) < std::max(kLeastSaving, kDominantSegment.of(peak.kinds.bytes(Kind::kActivations))))
    return std::nullopt;
  // At best, the root of n layers are kept as inputs, and as many are run again at once.
  const auto saving = static_cast<int64_t>(static_cast<double>(total_of(again)) *
                                           (1 - 2 / std::sqrt(static_cast<double>(blocks))));
  // The forward pass has the line that asks for it.
  std::vector<Share> calls;
  for (const trace::Site& site : trace.sites) {
    if (site.device == peak.totals.device && site.layer == peak.totals.layer &&
        site.stage == Stage::kForward && is_checkpointed(trace, site)) {
      calls.push_back({&site, site.allocated_bytes / std::max<int64_t>(1, backwards),
                       site.allocations / std::max<int64_t>(1, backwards)});
    }
  }
  return finding_of(trace, peak, calls.empty() ? again : calls, causes::OneSegment{total_of(again)},
                    RemedyId::kCheckpointEachBlock, saving);
}

// Finds checkpointing that keeps all it makes: checkpoint_sequential leaves out its last segment, which may
// be the only one.
std::optional<Finding> checkpointing_of_nothing(const Trace& trace, const Peak& peak) {
  const std::vector<Share> kept = peak.where(
      [&](const trace::Site& site) { return site.stage == Stage::kForward && is_checkpointed(trace, site); });
  // Nothing was due to be recomputed yet.
  if (trace.process.progress.backwards == 0) return std::nullopt;
  // Something was.
  if (std::ranges::any_of(trace.sites, [&](const trace::Site& site) { return is_recomputed(trace, site); }))
    return std::nullopt;
  // The segments' outputs are always kept.
  if (total_of(kept) < std::max(kLeastSaving, kMost.of(peak.kinds.bytes(Kind::kActivations))))
    return std::nullopt;
  return finding_of(trace, peak, kept, causes::NothingRecomputed{total_of(kept)}, RemedyId::kSeveralSegments,
                    total_of(kept) / 2);
}

// Finds FSDP or ZeRO in a job of one rank.
std::optional<Finding> sharding_over_one_rank(const Trace& trace, const Peak& peak) {
  // It does not shard, or has others to shard with.
  if (peak.facts.number("shard_ranks") != 1) return std::nullopt;
  const int64_t state = peak.kinds.bytes(Kind::kParameters) +
                        peak.facts.number("expected_gradient_bytes").value_or(0) +
                        peak.kinds.bytes(Kind::kOptimizer);
  const std::vector<Share> weights = peak.where(
      [&](const trace::Site& site) { return trace.category(site.phase) == trace::Category::kPrepare; });
  return finding_of(trace, peak, weights.empty() ? peak.shares : weights,
                    causes::OneShard{state, peak.facts.text("sharding")}, RemedyId::kStartMoreRanks,
                    state / 2);
}

}  // namespace

std::vector<Finding> find_ineffective(const Case& job) {
  const Trace& trace = job.trace;
  std::vector<Finding> findings;
  for (const trace::LayerTotals& tensors : job.tensor_layers()) {
    const Peak peak{tensors, steps_own_shares(trace, tensors),
                    breakdown_of(trace, trace::kNoFailure, tensors.device, tensors.peak_bytes),
                    Facts(trace, trace::kNoFailure)};
    // The model is on another device.
    if (peak.kinds.bytes(Kind::kParameters) == 0) continue;
    for (const auto find : {checkpointing_that_never_ran, checkpointing_in_one_piece,
                            checkpointing_of_nothing, sharding_over_one_rank}) {
      if (auto finding = find(trace, peak)) findings.push_back(std::move(*finding));
    }
  }
  return findings;
}

}  // namespace gpumemtrace::analyzer
