#include "analyzer/results/merging.h"

namespace gpumemtrace::analyzer {
namespace {

using CauseKey = std::tuple<Verdict, trace::Layer, trace::Category, std::string, std::optional<int64_t>>;

CauseKey cause_of(const Summary& summary, const Finding& finding) {
  // Where these strike is chance: the ranks of a job run out a few requests apart.
  if (finding.verdict == Verdict::kCrowdedOut || finding.verdict == Verdict::kHostExhausted)
    return {finding.verdict, finding.layer, {}, "", std::nullopt};
  if (finding.verdict == Verdict::kDoesNotFit)
    return {finding.verdict, finding.layer, summary.processes[finding.process].trace->category(finding.phase),
            "", std::nullopt};
  const trace::Frame* frame = finding.lines.empty() ? nullptr : finding.lines.front().main_frame();
  return {finding.verdict,
          finding.layer,
          {},
          frame ? source_path(*frame) : "",
          frame ? frame->line : std::nullopt};
}

}  // namespace

std::vector<Finding> merge_alike(const Summary& summary, std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, std::greater(), [&](const Finding& finding) {
    return std::pair(finding.explains_failure && summary.ranks.failed_first(finding.process),
                     finding.importance());
  });
  std::vector<Finding> merged;
  // Two findings at one line of one device have different causes, so a device's nth joins the others' nth.
  std::map<CauseKey, std::vector<size_t>> places;
  std::map<std::tuple<CauseKey, size_t, int>, size_t> counts;
  for (Finding& finding : findings) {
    const CauseKey cause = cause_of(summary, finding);
    const size_t nth = counts[{cause, finding.process, finding.device}]++;
    if (std::vector<size_t>& told = places[cause]; nth < told.size()) {
      merged[told[nth]].alike.push_back({finding.process, finding.device});
    } else {
      told.push_back(merged.size());
      merged.push_back(std::move(finding));
    }
  }
  for (Finding& finding : merged)
    std::ranges::sort(finding.alike, {}, [](Owner owner) { return std::pair(owner.process, owner.device); });
  return merged;
}

}  // namespace gpumemtrace::analyzer
