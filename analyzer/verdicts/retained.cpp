// Memory that is left over from work that has ended. It is the cause of a failure that would not have come
// without it, and otherwise advice.
#include <map>
#include <set>

#include "analyzer/model/steady_state.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/verdicts/frameworks/advice.h"
#include "analyzer/verdicts/rules.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Site;
using trace::Trace;

RemedyId retained_remedy(const Trace& trace, const Account& entries, const Holder& holder, trace::Age since) {
  const AccountEntry largest =
      std::ranges::max(entries, {}, [](const AccountEntry& one) { return one.share.bytes; });
  if (holder.is_notebooks()) return RemedyId::kReleaseInNotebook;
  if (holder.has(Trait::kTraceback))
    return holder.path.starts_with("sys.exception()") ? RemedyId::kLeaveExceptBlock
                                                      : RemedyId::kDropException;
  if (holder.has(Trait::kGarbage)) return RemedyId::kCollectGarbage;
  if (const auto remedy = framework_remedy(trace, Trouble::kRetained, {{largest.share}})) return *remedy;
  if (since == trace::Age::kUnusedModel && largest.share.site->stage == trace::Stage::kBackward)
    return RemedyId::kDropGradients;
  if (since == trace::Age::kEarlierAttempt) return RemedyId::kReleaseInHandler;
  if (since == trace::Age::kEarlierIteration) return RemedyId::kReleaseEachIteration;
  if (holder.has(Trait::kUnread)) return RemedyId::kReleaseUnread;
  return holder.has(Trait::kGraph) ? RemedyId::kDetach : RemedyId::kRelease;
}

Finding describe_retained(const Trace& trace, int device, const Account& entries,
                          const FailureSummary* failure) {
  std::vector<Share> shares;
  std::map<trace::Age, int64_t> by_age;
  for (const AccountEntry& entry : entries) {
    shares.push_back(entry.share);
    by_age[entry.since] += entry.share.bytes;
  }
  Finding finding{.verdict = Verdict::kRetained, .device = device, .bytes = total_of(shares)};
  attribute_to(trace, shares, finding);
  if (failure) {
    finding.holders.clear();
    for (const AgedHolder& holder : largest_holders(entries)) {
      if (!holder.path.empty() || !holder.is_reachable()) finding.holders.push_back(holder);
    }
  }
  finding.end_ns = failure ? failure->time_ns : trace.process.duration_ns;
  const Holder holder = finding.holders.empty() ? Holder{} : finding.holders.front();
  const trace::Age since =
      std::ranges::max_element(by_age, {}, [](const auto& entry) { return entry.second; })->first;
  finding.cause =
      causes::Retained{.since = since, .is_at_failure = failure != nullptr, .is_model = holder.is_model()};
  finding.remedies.push_back({retained_remedy(trace, entries, holder, since), finding.bytes});
  return finding;
}

// What is left over at the failure, less the growth that is a finding of its own.
Account left_over_at(const Case& job, const FailureSummary& failure) {
  std::set<const Site*> growing;
  for (const Leak& leak : job.leaks) {
    const GrowthShape shape = std::get<causes::Leak>(leak.finding.cause).shape;
    // Growth that has ended is left over like anything else.
    if (!leak.is_certain && shape != GrowthShape::kForBackward && shape != GrowthShape::kFollowsInput &&
        shape != GrowthShape::kBounded)
      continue;
    for (const Share& share : leak.shares) growing.insert(share.site);
  }
  Account account = account_at(job.trace, failure);
  std::erase_if(account, [&](const AccountEntry& entry) {
    return entry.age != Age::kLeftOver || growing.contains(entry.share.site);
  });
  return account;
}

int64_t bytes_of(const Account& account) {
  int64_t bytes = 0;
  for (const AccountEntry& entry : account) bytes += entry.share.bytes;
  return bytes;
}

// The site of the job's last loop, or null. A model's calls count before any other.
const Site* last_loop(const Trace& trace) {
  const Site* last = nullptr;
  const auto key = [](const Site& site) {
    return std::pair(site.stage == trace::Stage::kForward, site.last_allocation);
  };
  for (const Site& site : trace.sites) {
    if ((!last || key(site) > key(*last)) && is_looping(trace, site, history_of(trace, site))) last = &site;
  }
  return last;
}

// What sites made once, and kept while the job's last loop ran.
Account left_over_at_end(const Trace& trace, int device) {
  const Site* loop = last_loop(trace);
  if (!loop) return {};
  const History of_loop = history_of(trace, *loop);
  Account account;
  for (const Site& site : trace.sites) {
    const History history = history_of(trace, site);
    if (site.device != device || site.layer != trace::Layer::kTensor || history.empty() ||
        sum_of(history, &trace::SiteWindow::iterations) >= kFewestRepeats ||
        std::ssize(of_loop) - std::ssize(until(of_loop, history.back().end_ns)) < kFewestRepeats)
      continue;
    const std::vector<Holder> holders = holders_of(trace, {{&site, 0, 0}});
    if (holders.empty() || holders[0].has(Trait::kLibrary) || is_start_up_pool(trace, site)) continue;
    Share share{&site, 0, 0};
    for (const Holder& holder : holders) {
      if (holder.root() != holders[0].root()) continue;
      share.bytes += holder.bytes;
      share.blocks += holder.blocks;
    }
    const int64_t kept =
        site.last_free >= loop->last_allocation ? history.back().last_bytes : site.live_bytes;
    share.bytes = std::min(share.bytes, kept - site.model_bytes);
    if (share.bytes > 0) account.push_back({share, holders[0], trace::Age::kEarlierStage, Age::kLeftOver});
  }
  return account;
}

void advise_by_variable(const Trace& trace, const trace::LayerTotals& tensors, const Account& account,
                        const FailureSummary* failure, std::vector<Finding>& findings) {
  std::map<std::string, Account> by_variable;
  for (const AccountEntry& entry : account) {
    const Holder& holder = entry.holder;
    if (holder.path.empty() || (!holder.is_reachable() && !entry.is_idle)) continue;
    // Without evidence to the contrary, a loop needs what it carries along, and a graph what it has saved.
    if (failure && !entry.is_idle &&
        (entry.since == trace::Age::kEarlierIteration || holder.has(Trait::kGraph)))
      continue;
    // A model and its optimizer are one cause, under two variables.
    by_variable[holder.is_model() && !holder.is_notebooks() ? "" : holder.root()].push_back(entry);
  }
  for (const auto& [variable, entries] : by_variable) {
    if (bytes_of(entries) >= std::max(kLeastRetained, kNotableRetained.of(tensors.peak_bytes)))
      findings.push_back(describe_retained(trace, tensors.device, entries, failure));
  }
}

}  // namespace

// Finds that the work would have fitted without what nothing needs any more.
std::optional<Finding> explain_by_left_over(const Case& job, const FailureSummary& failure) {
  Account idle = left_over_at(job, failure);
  // A model may only be resting, as an encoder does between epochs, while a batch that is too large is plain
  // to see.
  std::erase_if(idle, [&](const AccountEntry& entry) {
    return !entry.is_idle || (failure.has_odd_batch() && entry.since == trace::Age::kUnusedModel &&
                              !entry.holder.has(Trait::kUnread));
  });
  const int64_t bytes = bytes_of(idle),
                shortfall = failure.shortfall_bytes().value_or(failure.lacking_bytes());
  // It would have failed without it too.
  if (bytes < std::max(shortfall, kLeastRetained)) return std::nullopt;
  // Where the shortfall is only a lower bound, a little proves nothing.
  if (bytes < (failure.is_estimated ? kNotableRetained : kDominantRetained).of(failure.allocated_bytes))
    return std::nullopt;
  // A batch that is far larger than the others needs more than what they left.
  if (failure.has_odd_batch() && bytes < kMost.of(failure.allocated_bytes)) return std::nullopt;
  Finding finding = describe_retained(job.trace, failure.device, idle, &failure);
  auto& cause = std::get<causes::Retained>(finding.cause);
  cause.shortfall = {shortfall, failure.is_estimated, bytes * 100 / std::max(bytes, failure.allocated_bytes)};
  return finding;
}

// Finds large blocks that stay to the end or until a failure, and are no part of a model in use.
std::vector<Finding> find_retained(const Case& job) {
  std::vector<Finding> findings;
  for (const trace::LayerTotals& tensors : job.tensor_layers()) {
    const bool has_failed = job.fatal && job.fatal->device == tensors.device && !job.fatal->is_refusal();
    const Account account =
        has_failed ? left_over_at(job, *job.fatal) : left_over_at_end(job.trace, tensors.device);
    advise_by_variable(job.trace, tensors, account, has_failed ? job.fatal : nullptr, findings);
  }
  return findings;
}

}  // namespace gpumemtrace::analyzer
