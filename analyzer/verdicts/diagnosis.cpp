#include "analyzer/verdicts/diagnosis.h"

#include <fmt/format.h>

#include "analyzer/model/quantities.h"
#include "analyzer/verdicts/crowded_out.h"
#include "analyzer/verdicts/does_not_fit.h"
#include "analyzer/verdicts/fragmentation.h"
#include "analyzer/verdicts/host_exhausted.h"
#include "analyzer/verdicts/ineffective.h"
#include "analyzer/verdicts/leaks.h"
#include "analyzer/verdicts/misplacement.h"
#include "analyzer/verdicts/retained.h"
#include "analyzer/verdicts/spike.h"
#include "analyzer/verdicts/starved.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Trace;

// What the device holds for no good reason, failure or not.
struct Waste {
  std::vector<Leak> leaks;
  std::vector<Finding> others;  // ineffective savings and retained blocks

  int64_t leaked_on(int device) const {
    int64_t bytes = 0;
    for (const Leak& leak : leaks)
      bytes += leak.finding.device == device && leak.finding.layer == trace::Layer::kTensor
                   ? leak.finding.bytes
                   : 0;
    return bytes;
  }
};

bool share_main_line(const Finding& one, const Finding& other) {
  return !one.lines.empty() && one.device == other.device &&
         std::ranges::any_of(other.lines, [&](const Line& line) {
           return line.main_frame() == one.lines.front().main_frame() &&
                  line.bytes >= other.lines.front().bytes / 4;
         });
}

void weigh_rivals(const Trace& trace, const FailureSummary& failure, const Waste& waste, Finding& cause) {
  weigh_outsiders(failure, cause);
  if (failure.is_refusal() || cause.verdict == Verdict::kCrowdedOut) return;
  if (cause.verdict != Verdict::kLeak && !waste.leaked_on(failure.device) && failure.progress.passes >= 3) {
    cause.ruled_out.push_back(fmt::format("a leak: no line kept growing over {}",
                                          count_text(failure.progress.passes, "forward pass")));
  }
  if (cause.verdict == Verdict::kFragmentation) return;
  if (failure.idle_bytes() >= failure.reserved_bytes / 8) {
    if (has_fixed_segments(trace)) cause.remedies.push_back(expandable_segments(failure.idle_bytes()));
  } else {
    cause.ruled_out.push_back(fmt::format("fragmentation: only {} of PyTorch's {} was unused",
                                          size_text(failure.idle_bytes()),
                                          size_text(failure.reserved_bytes)));
  }
}

bool is_still_building_up(const Trace& trace, const FailureSummary& failure) {
  const trace::Category category = trace.category(failure.phase);
  return is_copying(category) || (category == trace::Category::kTrain && !failure.is_estimated &&
                                  (failure.progress.steps < 2 || failure.starts_later_stage()));
}

// Returns the cause, unless that is among the waste, where it is then marked.
std::optional<Finding> explain(const Peers& peers, const Trace& trace, const FailureSummary& failure,
                               Waste& waste) {
  const auto blame = [&](Finding& cause) {
    cause.explains_failure = true;
    weigh_rivals(trace, failure, waste, cause);
  };
  int64_t leaked = 0;
  for (const Leak& leak : waste.leaks) leaked += leak.is_certain ? leak.bytes_at_failure : 0;
  const bool leak_suffices = leaked > 0 && leaked >= failure.lacking_bytes();
  const bool leak_dominates =
      leak_suffices && leaked >= std::max(total_of(failure.shares_in_the_way()) / 4, failure.idle_bytes());

  std::optional<Finding> cause = find_crowded_out(peers, trace, failure);
  // The job's own waste comes first where it is the greater.
  if (cause && cause->bytes < std::max(leaked, failure.idle_bytes())) cause.reset();
  if (!cause && failure.is_refusal() && !leak_dominates) cause = explain_refusal(trace, failure);
  if (!cause && !failure.is_refusal()) cause = find_move(trace, &failure);
  if (!cause && !leak_dominates) {
    // A request is only the next of many, so room for that one does not show that the work would have fitted.
    if (failure.idle_bytes() >= failure.reserved_bytes / 3) cause = find_fragmentation(trace, failure);
    if (!cause) cause = find_imbalance(peers, trace, failure);
    if (!cause) cause = find_spike(trace, failure);
    if (!cause && !is_still_building_up(trace, failure)) cause = find_fragmentation(trace, failure);
    if (!cause && !leak_suffices) cause = explain_need(trace, failure);
  }
  if (!cause) {
    blame(waste.leaks.front().finding);
    return std::nullopt;
  }
  if (cause->verdict == Verdict::kFragmentation) {
    // What was built up, and is now gone or pins the segments, is this cause and no other.
    std::erase_if(waste.leaks, [&](const Leak& leak) {
      return leak.finding.device == failure.device &&
             (leak.bytes_at_failure == 0 || share_main_line(leak.finding, *cause));
    });
  }
  for (Finding& other : waste.others) {
    if (other.device != failure.device) continue;
    if (cause->verdict == Verdict::kDoesNotFit && other.verdict == Verdict::kIneffective &&
        other.bytes >= cause->bytes) {
      blame(other);
      return std::nullopt;
    }
    if (other.verdict == Verdict::kRetained && cause->verdict != Verdict::kFragmentation &&
        other.bytes >= failure.lacking_bytes() / 4) {
      cause->remedies.push_back(
          {fmt::format("free the {} that is RETAINED, if it is no longer needed", size_text(other.bytes)),
           other.bytes});
    }
  }
  std::erase_if(waste.leaks,
                [&](const Leak& leak) { return !leak.is_certain && share_main_line(leak.finding, *cause); });
  blame(*cause);
  return cause;
}

// A peak is no finding of its own if it is a leak's, or that of a size which the job tried and gave up.
void look_at_peak(const Trace& trace, const trace::LayerTotals& tensors, const FailureSummary* fatal,
                  const Waste& waste, std::vector<Finding>& findings) {
  bool has_failed = false;
  for (const trace::Failure& failure : trace.failures) {
    if (failure.device != tensors.device) continue;
    if (failure.time_ns >= tensors.peak_ns || (fatal && fatal->id == failure.id)) return;
    has_failed = true;
  }
  const int64_t leaked = waste.leaked_on(tensors.device);
  if (auto spike = find_spike(trace, tensors); spike && leaked < spike->bytes / 4)
    findings.push_back(std::move(*spike));
  if (has_failed || leaked >= tensors.peak_bytes / 4) return;
  if (auto fragmentation = find_fragmentation(trace, tensors)) findings.push_back(std::move(*fragmentation));
}

}  // namespace

Diagnosis diagnose(const Peers& peers, const Trace& trace, const FailureSummary* fatal,
                   Suppressions* suppressions) {
  Waste waste{find_leaks(trace, fatal, suppressions), {}};
  Diagnosis diagnosis{find_strays(peers, trace), {}};
  std::vector<Finding>& findings = diagnosis.findings;
  for (const trace::LayerTotals& totals : trace.layers) {
    if (totals.layer != trace::Layer::kTensor) continue;
    std::ranges::move(find_ineffective(trace, totals), std::back_inserter(waste.others));
    std::ranges::move(find_retained(trace, totals, fatal && !fatal->is_refusal() ? fatal : nullptr),
                      std::back_inserter(waste.others));
    look_at_peak(trace, totals, fatal, waste, findings);
  }
  if (auto cause = fatal ? explain(peers, trace, *fatal, waste) : find_move(trace, nullptr))
    findings.push_back(std::move(*cause));
  for (Leak& leak : waste.leaks) {
    if (!leak.is_suppressed)
      (leak.is_certain ? findings : diagnosis.unclear_growth).push_back(std::move(leak.finding));
  }
  for (Finding& other : waste.others) {
    const auto is_told = [&](const Finding& told) {
      return told.verdict != Verdict::kDoesNotFit && share_main_line(other, told);
    };
    if (other.verdict != Verdict::kRetained || std::ranges::none_of(findings, is_told))
      findings.push_back(std::move(other));
  }
  if (auto exhausted = fatal ? std::nullopt : find_host_exhausted(trace))
    findings.push_back(std::move(*exhausted));
  for (Finding& finding : findings) {
    keep_to_hosts_room(trace, finding);
    std::ranges::stable_sort(finding.remedies, std::greater(), &Remedy::saves_bytes);
  }
  return diagnosis;
}

}  // namespace gpumemtrace::analyzer
