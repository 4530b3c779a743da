#include "analyzer/verdicts/diagnosis.h"

#include "analyzer/model/host.h"
#include "analyzer/verdicts/frameworks/advice.h"
#include "analyzer/verdicts/frameworks/vllm.h"
#include "analyzer/verdicts/rules.h"
#include "analyzer/verdicts/savings.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Trace;

bool share_main_line(const Finding& one, const Finding& other) {
  return !one.lines.empty() && one.device == other.device &&
         std::ranges::any_of(other.lines, [&](const Line& line) {
           return line.main_frame() == one.lines.front().main_frame() &&
                  line.bytes >= kMajorLine.of(other.lines.front().bytes);
         });
}

// Notes the other processes, and the job's other libraries, that hold much of the card.
void weigh_outsiders(const Trace& trace, const FailureSummary& failure, Finding& cause) {
  if (!failure.sum || !failure.is_bound_by_card()) return;
  const int64_t much = kLargeOutsider.of(failure.sum->card_bytes.value_or(failure.sum->explained_bytes()));
  if (const int64_t others = failure.sum->other_bytes().value_or(0);
      others > much && cause.verdict != Verdict::kCrowdedOut)
    cause.rivals.other_processes_bytes = others;
  // The library may be what leaks.
  if (cause.verdict == Verdict::kLeak) return;
  for (const Term& term : failure.sum->terms) {
    if (term.part != Part::kLibrary || term.bytes <= much) continue;
    cause.rivals.libraries.push_back({term.library, term.bytes, term.pool_bytes != 0});
    const auto remedy = framework_remedy(trace, Trouble::kStartUpPool, {.library = term.library});
    if (remedy && term.pool_bytes) cause.remedies.push_back({*remedy, term.pool_bytes});
  }
}

// Marks it as the failure's cause, and rules out what the user may suspect instead.
void blame(const Case& job, const FailureSummary& failure, Finding& cause) {
  cause.explains_failure = true;
  weigh_outsiders(job.trace, failure, cause);
  add_vllm_remedy(job.trace, failure, cause);
  // The job's tensors and cache are not in question.
  if (failure.is_refusal() || cause.verdict == Verdict::kCrowdedOut) return;
  if (cause.verdict != Verdict::kLeak && !job.leaked_tensor_bytes(failure.device) &&
      failure.progress.passes >= kPassesToRuleOutLeak)
    cause.rivals.passes_without_leak = failure.progress.passes;
  if (cause.verdict == Verdict::kFragmentation) return;
  if (failure.idle_bytes() < kNotableIdleCache.of(failure.reserved_bytes)) {
    cause.rivals.full_cache = {failure.idle_bytes(), failure.reserved_bytes};
  } else if (has_fixed_segments(job.trace)) {
    cause.remedies.push_back({RemedyId::kExpandableSegments, failure.idle_bytes()});
  }
}

Finding first_explanation(const Case& job, const FailureSummary& failure) {
  for (const Rule& rule : kRules) {
    if (auto cause = rule.explain ? rule.explain(job, failure) : std::nullopt) return std::move(*cause);
  }
  throw std::logic_error("no rule explains the failure");
}

// Adds the failure's cause to the findings, or marks the finding or leak that already tells it.
void explain_failure(Case& job, const FailureSummary& failure, std::vector<Finding>& findings) {
  Finding cause = first_explanation(job, failure);
  if (cause.verdict == Verdict::kLeak) return blame(job, failure, job.leaks.front().finding);
  if (cause.verdict == Verdict::kFragmentation) {
    // What was built up, and is now gone or pins the segments, is this cause and no other.
    std::erase_if(job.leaks, [&](const Leak& leak) {
      return leak.finding.device == failure.device &&
             (leak.bytes_at_failure == 0 || share_main_line(leak.finding, cause));
    });
  }
  // The cause has all that is idle, whatever variable holds it.
  std::erase_if(findings, [&](const Finding& other) {
    return cause.verdict == Verdict::kRetained && other.verdict == Verdict::kRetained &&
           share_main_line(other, cause);
  });
  for (Finding& other : findings) {
    if (other.device != failure.device) continue;
    // The job would have fitted, had that saving worked.
    if (cause.verdict == Verdict::kDoesNotFit && other.verdict == Verdict::kIneffective &&
        other.bytes >= cause.bytes)
      return blame(job, failure, other);
    if (other.verdict == Verdict::kRetained && cause.verdict != Verdict::kFragmentation &&
        other.bytes >= kHelpfulRelease.of(failure.lacking_bytes()) &&
        (cause.verdict == Verdict::kDoesNotFit || !share_main_line(other, cause)))
      cause.remedies.push_back({RemedyId::kReleaseRetained, other.bytes});
  }
  // Growth that the work needs is part of why it did not fit.
  std::erase_if(job.leaks, [&](const Leak& leak) {
    const auto shape = leak.finding.shape();
    if (shape == GrowthShape::kMaybeOneCall &&
        leak.finding.lines.front().main_frame() == failure.request.main_frame())
      return true;
    return !leak.is_certain && share_main_line(leak.finding, cause) && shape != GrowthShape::kForBackward &&
           shape != GrowthShape::kFollowsInput;
  });
  blame(job, failure, cause);
  findings.push_back(std::move(cause));
}

// Memory that another finding accounts for is not told again as retained.
std::vector<Finding> without_repeats(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& one) {
    return one.verdict == Verdict::kRetained && !one.explains_failure;
  });
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    const auto tells_it = [&](const Finding& told) {
      return told.verdict != Verdict::kDoesNotFit && told.verdict != Verdict::kRetained &&
             share_main_line(finding, told);
    };
    if (finding.verdict != Verdict::kRetained || finding.explains_failure ||
        std::ranges::none_of(kept, tells_it))
      kept.push_back(std::move(finding));
  }
  return kept;
}

// Whether its remedies lower the peak that the job was heading for, by what they save.
bool is_about_need(Verdict verdict) {
  return verdict == Verdict::kDoesNotFit || verdict == Verdict::kRetained ||
         verdict == Verdict::kIneffective || verdict == Verdict::kSpike;
}

// Marks the remedies that would move more to the host than it has room for.
void keep_to_hosts_room(const Trace& trace, Finding& finding) {
  const trace::HostMemory* host = host_at(trace, trace::HostMoment::kTightest);
  for (Remedy& remedy : finding.remedies)
    remedy.lacks_host_room = host && remedy.offloads() && remedy.saves_bytes > host->room_bytes();
}

}  // namespace

Diagnosis diagnose(const Peers& peers, const Trace& trace, const FailureSummary* fatal,
                   Suppressions* suppressions) {
  Case job{peers, trace, fatal, find_leaks(trace, fatal, suppressions)};
  std::vector<Finding> findings, unclear_growth;
  for (const Rule& rule : kRules) {
    if (rule.find) std::ranges::move(rule.find(job), std::back_inserter(findings));
  }
  std::erase_if(findings, [&](const Finding& finding) { return is_by_vllms_design(trace, finding); });
  if (fatal) explain_failure(job, *fatal, findings);
  for (Leak& leak : job.leaks) {
    if (!leak.is_suppressed) (leak.is_certain ? findings : unclear_growth).push_back(std::move(leak.finding));
  }
  for (Finding& growth : unclear_growth) keep_to_hosts_room(trace, growth);
  // Growth that stopped is told with its shape, and so not again as retained.
  std::erase_if(findings, [&](const Finding& finding) {
    const auto tells_it = [&](const Finding& growth) { return share_main_line(finding, growth); };
    return finding.verdict == Verdict::kRetained && !fatal && std::ranges::any_of(unclear_growth, tells_it);
  });
  for (Finding& finding : findings) {
    keep_to_hosts_room(trace, finding);
    if (finding.explains_failure && fatal && is_about_need(finding.verdict)) {
      for (Remedy& remedy : finding.remedies) mark_if_enough(*fatal, remedy);
    }
    sort_by_cost(finding.remedies);
  }
  return {without_repeats(std::move(findings)), std::move(unclear_growth)};
}

}  // namespace gpumemtrace::analyzer
