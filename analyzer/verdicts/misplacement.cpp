#include "analyzer/verdicts/misplacement.h"

#include <fmt/format.h>

#include <map>

#include "analyzer/model/facts.h"
#include "analyzer/model/quantities.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Layer;
using trace::LayerTotals;
using trace::Trace;

constexpr int64_t kLeastMove = 16 << 20, kLeastStray = 1 << 20;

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
  const bool is_gathering =
      failure ? finding.device == failure->device && finding.bytes >= failure->allocated_bytes / 4
              : sources >= 2;
  if (!is_gathering || finding.bytes < kLeastMove || lost < finding.bytes / 2) return std::nullopt;
  std::vector<Share> shares =
      failure ? failure->shares : shares_at_peak(trace, finding.device, Layer::kTensor);
  std::erase_if(shares, [&](const Share& share) { return share.site->phase != phase.id; });
  if (shares.empty()) return std::nullopt;
  put_down_to(trace, shares, finding);
  finding.holders.clear();
  finding.headline = fmt::format("{} moved {} here from {}", phase.name, size_text(finding.bytes),
                                 count_text(sources, "other GPU"));
  finding.remedies.push_back(
      {phase.name == "Accelerator.prepare"
           ? "leave a model that is spread over GPUs out of prepare(), or pass device_placement=False"
           : "do not move a model that is spread over GPUs; move only its inputs",
       finding.bytes});
  return finding;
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
std::optional<std::string> owner_of(const Peers& peers, const Trace& trace, int home, int device) {
  if (const Peer* owner = rank_at_home_on(peers, trace, device))
    return fmt::format("rank {}", owner->process.rank.value_or(0));
  if (device == 0 && trace.process.local_rank == home) return "local rank 0";
  return std::nullopt;
}

Finding describe_stray(const Trace& trace, int device, const std::string& owner) {
  const LayerTotals* tensors = totals_of(trace, device, Layer::kTensor);
  std::vector<Share> contexts = context_shares(trace, device);
  const int64_t context_bytes = total_of(contexts);
  Finding finding{.verdict = Verdict::kMisplacement, .device = device};
  if (context_bytes) finding.figures.emplace_back("context_bytes", context_bytes);
  if (tensors && tensors->peak_bytes >= kLeastStray) {
    finding.bytes = tensors->peak_bytes;
    finding.context_bytes = context_bytes;
    put_down_to(trace, shares_at_peak(trace, device, Layer::kTensor), finding);
    finding.headline =
        fmt::format("{} of tensors and a CUDA context are on {}'s GPU", size_text(finding.bytes), owner);
    if (context_bytes)
      finding.evidence.push_back(fmt::format("the context takes another {}", size_text(context_bytes)));
  } else {
    finding.layer = Layer::kProcess;
    finding.bytes = context_bytes;
    // A share without bytes has no line.
    for (Share& share : contexts) share.bytes = std::max<int64_t>(1, share.bytes);
    put_down_to(trace, contexts, finding);
    if (!context_bytes) std::ranges::for_each(finding.lines, [](Line& line) { line.bytes = 0; });
    finding.headline = fmt::format("a stray CUDA context{} is on {}'s GPU",
                                   context_bytes ? " of " + size_text(context_bytes) : "", owner);
  }
  finding.remedies.push_back(
      {trace.category(finding.phase) == trace::Category::kLoad
           ? "load with map_location=\"cpu\": tensors go back to the GPU that they were saved from"
           : "call torch.cuda.set_device(local_rank) before the first use of CUDA, in every thread",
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

std::optional<Finding> find_move(const Trace& trace, const FailureSummary* failure) {
  for (const trace::Phase& phase : trace.phases) {
    if (phase.category != trace::Category::kLoad && phase.category != trace::Category::kPrepare) continue;
    if (auto finding = move_in(trace, phase, failure)) return finding;
  }
  return std::nullopt;
}

std::optional<Finding> find_imbalance(const Peers& peers, const Trace& trace, const FailureSummary& failure) {
  Finding finding{.verdict = Verdict::kMisplacement,
                  .bytes = failure.allocated_bytes,
                  .lines = lines_with_request(trace, failure, failure.shares, failure.requested_bytes)};
  place_at(failure, finding);
  const bool is_shared = rank_at_home_on(peers, trace, failure.device);
  const int64_t visible = failure.facts.number("visible_devices").value_or(1);
  if (is_shared && home_of(trace) == failure.device && visible > 1) {
    finding.headline = fmt::format("several ranks work on this GPU, though each can see {}", visible);
    finding.remedies.push_back(
        {"give each rank its own GPU before it allocates: torch.cuda.set_device(local_rank)", finding.bytes});
    return finding;
  }
  std::map<int, int64_t> held;
  for (const LayerTotals& totals : trace.layers) {
    // Odds and ends land on GPU 0 by default. Any other is used on purpose.
    if (totals.layer == Layer::kTensor && (totals.device != 0 || totals.peak_bytes >= kLeastStray))
      held[totals.device] = 0;
  }
  for (const trace::Holding& holding : trace.holdings) {
    const trace::Site& site = trace.site(holding.site);
    if (holding.failure == failure.id && site.layer == Layer::kTensor && held.contains(site.device))
      held[site.device] += holding.bytes;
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
  if (most_elsewhere < 0 || most_elsewhere > failure.allocated_bytes / (is_away ? 1 : 2) ||
      failure.requested_bytes > failure.limit_bytes.value_or(INT64_MAX)) {
    return std::nullopt;
  }
  finding.bytes -= most_elsewhere;
  finding.headline = fmt::format("it holds {}, and no other GPU of the job more than {}",
                                 size_text(failure.allocated_bytes), size_text(most_elsewhere));
  finding.remedies.push_back({is_by_default
                                  ? "name the device at these lines: \"cuda\" is GPU 0 in every thread "
                                    "that has not called set_device"
                                  : "move part of this to the other GPUs: rebalance the device map, or "
                                    "compute the loss where each output is",
                              finding.bytes});
  return finding;
}

std::vector<Finding> find_strays(const Peers& peers, const Trace& trace) {
  std::vector<Finding> findings;
  const auto home = home_of(trace);
  // A failure there has its own verdict.
  if (home == 0 && trace.failures.empty() && stays_on_default_gpu(peers, trace)) {
    Finding& finding = findings.emplace_back(describe_stray(trace, 0, "another rank"));
    finding.evidence.emplace_back("all of this host's ranks work on GPU 0, though they can see one each");
  }
  for (const trace::Device& card : trace.devices) {
    const int device = card.device;
    if (!home || device == home || is_used_on_purpose(trace, device)) continue;
    const LayerTotals* tensors = totals_of(trace, device, Layer::kTensor);
    if (context_shares(trace, device).empty() && (!tensors || tensors->peak_bytes < kLeastStray)) continue;
    if (const auto owner = owner_of(peers, trace, *home, device))
      findings.push_back(describe_stray(trace, device, *owner));
  }
  return findings;
}

}  // namespace gpumemtrace::analyzer
