// One device fills while others empty or stay idle.
#include <map>

#include "analyzer/verdicts/frameworks/advice.h"
#include "analyzer/verdicts/rules.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using trace::LayerTotals;
using trace::Trace;

// Finds a call that gathered a model from several devices or, at `failure`, from any other.
std::optional<Finding> move_in(const Trace& trace, const trace::Phase& phase, const FailureSummary* failure) {
  Finding finding{.verdict = Verdict::kMisplacement};
  int64_t lost = 0, sources = 0;
  for (const trace::PhaseDevice& row : trace.phase_devices) {
    if (row.phase != phase.id) continue;
    finding.devices.push_back({row.device, row.before_bytes, row.after_bytes});
    const int64_t net = row.after_bytes - row.before_bytes;
    if (net > finding.bytes) std::tie(finding.device, finding.bytes) = std::tuple(row.device, net);
    if (net < 0) lost -= net;
    sources += net < 0;
  }
  // It did not fill the device that failed.
  if (failure &&
      (finding.device != failure->device || finding.bytes < kDominantMove.of(failure->allocated_bytes)))
    return std::nullopt;
  // A plain move, which did no harm.
  if (!failure && sources < kFewestGatheredGpus) return std::nullopt;
  // It is small, or came from the host.
  if (finding.bytes < kLeastMove || lost < kMost.of(finding.bytes)) return std::nullopt;
  std::vector<Share> shares =
      failure ? failure->shares : shares_at_peak(trace, finding.device, Layer::kTensor);
  std::erase_if(shares, [&](const Share& share) { return share.site->phase != phase.id; });
  // It was gone by then.
  if (shares.empty()) return std::nullopt;
  attribute_to(trace, shares, finding);
  finding.holders.clear();
  finding.cause = causes::Move{sources};
  finding.remedies.push_back(
      {framework_remedy(trace, Trouble::kMove, {shares}).value_or(RemedyId::kKeepModelSpread),
       finding.bytes});
  return finding;
}

std::optional<Finding> first_move(const Trace& trace, const FailureSummary* failure) {
  for (const trace::Phase& phase : trace.phases) {
    if (phase.category != trace::Category::kLoad && phase.category != trace::Category::kPrepare) continue;
    if (auto finding = move_in(trace, phase, failure)) return finding;
  }
  return std::nullopt;
}

// Contexts and code where NVML measured them; the sites are there without that too.
std::vector<Share> context_shares(const Trace& trace, int device) {
  std::vector<Share> shares;
  for (const trace::Site& site : trace.sites) {
    if (site.device == device && site.backing == trace::Backing::kContext)
      shares.push_back({&site, site.allocated_bytes / site.allocations, 1});
  }
  return shares;
}

// It runs a model there, or opens another process's memory there.
bool is_used_on_purpose(const Trace& trace, int device) {
  return std::ranges::any_of(trace.sites, [&](const trace::Site& site) {
    return site.device == device && (site.stage == trace::Stage::kForward || site.layer == Layer::kImported);
  });
}

// Without that rank's trace, a process that works on the GPU of its local rank still shows the job's rule.
std::optional<causes::Stray> owner_of(const Peers& peers, const Trace& trace, int home, int device) {
  if (const Peer* owner = rank_at_home_on(peers, trace, device))
    return causes::Stray{causes::Stray::Owner::kRank, owner->process.rank.value_or(0)};
  if (device == 0 && trace.process.local_rank == home)
    return causes::Stray{causes::Stray::Owner::kLocalRankZero};
  return std::nullopt;
}

Finding describe_stray(const Trace& trace, int device, causes::Stray stray) {
  const LayerTotals* tensors = totals_of(trace, device, Layer::kTensor);
  std::vector<Share> contexts = context_shares(trace, device);
  const int64_t context_bytes = stray.context_bytes = total_of(contexts);
  Finding finding{.verdict = Verdict::kMisplacement, .cause = stray, .device = device};
  if (tensors && tensors->peak_bytes >= kLeastStray) {
    finding.bytes = tensors->peak_bytes;
    finding.context_bytes = context_bytes;
    attribute_to(trace, shares_at_peak(trace, device, Layer::kTensor), finding);
  } else {
    finding.layer = Layer::kProcess;
    finding.bytes = context_bytes;
    // A share without bytes has no line.
    for (Share& share : contexts) share.bytes = std::max<int64_t>(1, share.bytes);
    attribute_to(trace, contexts, finding);
    if (!context_bytes) std::ranges::for_each(finding.lines, [](Line& line) { line.bytes = 0; });
  }
  finding.remedies.push_back({trace.category(finding.phase) == trace::Category::kLoad
                                  ? RemedyId::kMapLocation
                                  : RemedyId::kSetDeviceFirst,
                              finding.bytes ? std::optional(finding.bytes) : std::nullopt});
  return finding;
}

// It shares GPU 0 with other ranks, while the GPU of its local rank is there and nobody's.
bool stays_on_default_gpu(const Peers& peers, const Trace& trace) {
  const int64_t own = trace.process.local_rank.value_or(0);
  const auto is_elsewhere = [&](const Peer& peer) {
    return peer.process.host == trace.process.host && peer.home && peer.home->device != 0;
  };
  return own > 0 && Facts(trace, trace::kNoFailure).number("visible_devices") > own &&
         trace.devices.size() == 1 && rank_at_home_on(peers, trace, 0) &&
         std::ranges::none_of(peers, is_elsewhere);
}

}  // namespace

std::optional<Finding> explain_by_move(const Case& job, const FailureSummary& failure) {
  // What is moved is tensors.
  if (failure.is_refusal()) return std::nullopt;
  return first_move(job.trace, &failure);
}

std::vector<Finding> find_moves(const Case& job) {
  // A move then matters only if it is the cause.
  if (job.fatal) return {};
  const auto move = first_move(job.trace, nullptr);
  return move ? std::vector{*move} : std::vector<Finding>();
}

// Finds a failure on a GPU that ranks share for no reason, or while the job's other GPUs have room.
std::optional<Finding> explain_by_imbalance(const Case& job, const FailureSummary& failure) {
  const Trace& trace = job.trace;
  Finding finding{.verdict = Verdict::kMisplacement,
                  .bytes = failure.allocated_bytes,
                  .lines = lines_with_request(trace, failure, failure.shares, failure.requested_bytes)};
  place_at(failure, finding);
  const bool is_shared = rank_at_home_on(job.peers, trace, failure.device);
  const int64_t visible = failure.facts.number("visible_devices").value_or(1);
  if (is_shared && home_of(trace) == failure.device && visible > 1) {
    finding.cause = causes::SharedGpu{visible};
    finding.remedies.push_back({RemedyId::kGpuForEachRank, finding.bytes});
    return finding;
  }
  std::map<int, int64_t> held, models;
  for (const LayerTotals& totals : trace.layers) {
    // Odds and ends land on GPU 0 by default. Any other is used on purpose.
    if (totals.layer == Layer::kTensor && (totals.device != 0 || totals.peak_bytes >= kLeastStray))
      held[totals.device] = 0;
  }
  for (const trace::Holding& holding : trace.holdings) {
    const trace::Site& site = trace.site(holding.site);
    if (holding.failure != failure.id || site.layer != Layer::kTensor || !held.contains(site.device))
      continue;
    held[site.device] += holding.bytes;
    if (site.stage == trace::Stage::kNone) models[site.device] += std::min(holding.bytes, site.model_bytes);
  }
  int64_t most_elsewhere = -1;
  for (const auto& [device, bytes] : held) {
    if (device != failure.device) most_elsewhere = std::max(most_elsewhere, bytes);
    finding.devices.push_back({device, std::nullopt, bytes});
  }
  const bool is_away = home_of(trace) != failure.device;
  const bool is_by_default =
      failure.device == 0 && (is_away || (is_under_file(trace, {.stack = failure.stack}, "/threading.py") &&
                                          failure.stage == trace::Stage::kNone));
  // The job has no other GPU.
  if (most_elsewhere < 0) return std::nullopt;
  // It is about evenly spread. Away from its home, a process should hold less than there.
  if (most_elsewhere > (is_away ? failure.allocated_bytes : kUnderusedGpu.of(failure.allocated_bytes)))
    return std::nullopt;
  // The pass has yet to reach a GPU with as much of the model.
  const auto is_still_to_work = [&](const std::pair<const int, int64_t>& other) {
    return other.first != failure.device && other.second > kMost.of(models[failure.device]) &&
           models[failure.device] > 0 && std::ranges::none_of(trace.sites, [&](const trace::Site& site) {
             return site.device == other.first && site.stage == trace::Stage::kForward;
           });
  };
  models.try_emplace(failure.device);
  if (failure.stage == trace::Stage::kForward && std::ranges::any_of(models, is_still_to_work))
    return std::nullopt;
  // The request would fit on no GPU.
  if (failure.requested_bytes > failure.limit_bytes.value_or(INT64_MAX)) return std::nullopt;
  finding.bytes -= most_elsewhere;
  finding.cause = causes::Imbalance{failure.allocated_bytes, most_elsewhere};
  finding.remedies.push_back({is_by_default ? RemedyId::kNameDevice : RemedyId::kRebalance, finding.bytes});
  return finding;
}

// Finds tensors, or only a context, on the device of another rank.
std::vector<Finding> find_strays(const Case& job) {
  const Trace& trace = job.trace;
  std::vector<Finding> findings;
  const auto home = home_of(trace);
  // A failure there has its own verdict.
  if (home == 0 && trace.failures.empty() && stays_on_default_gpu(job.peers, trace))
    findings.push_back(describe_stray(trace, 0, {causes::Stray::Owner::kEveryRank}));
  for (const trace::Device& card : trace.devices) {
    const int device = card.device;
    // It belongs there.
    if (!home || device == home || is_used_on_purpose(trace, device)) continue;
    const LayerTotals* tensors = totals_of(trace, device, Layer::kTensor);
    // It only looked at that device.
    if (context_shares(trace, device).empty() && (!tensors || tensors->peak_bytes < kLeastStray)) continue;
    if (const auto owner = owner_of(job.peers, trace, *home, device))
      findings.push_back(describe_stray(trace, device, *owner));
  }
  return findings;
}

}  // namespace gpumemtrace::analyzer
