#include <fmt/format.h>

#include "analyzer/model/quantities.h"
#include "analyzer/output/wording/wording.h"
#include "analyzer/output/wording/words.h"

namespace gpumemtrace::analyzer {

static std::string left_over_text(const trace::Trace& trace, const Finding& finding,
                                  const causes::Retained& retained) {
  if (retained.since == trace::Age::kEarlierAttempt) return "from the attempt that failed before";
  if (finding.stage == trace::Stage::kBackward && retained.since == trace::Age::kUnusedModel)
    return "of gradients that nothing needs any more";
  if (retained.since == trace::Age::kUnusedModel || retained.is_model)
    return finding.holders.empty() || finding.holders[0].has(Trait::kUnread)
               ? "of a model that is no longer in use"
               : "of a model that this stage of the job has not called";
  if (retained.since == trace::Age::kEarlierIteration) return "from an earlier iteration";
  if (retained.since == trace::Age::kCurrent) return "that a model had returned, and nothing reads again,";
  return "made earlier" + phase_text(trace, finding.phase);
}

Wording word(const trace::Trace& trace, const Finding& finding, const causes::Retained& retained) {
  if (!retained.is_at_failure) {
    return {fmt::format("{} made once{} stays through the last iteration, and is no part of a model in use",
                        size_text(finding.bytes), retained.is_model ? "" : phase_text(trace, finding.phase))};
  }
  Wording words{fmt::format("{} {} was still there at the failure", size_text(finding.bytes),
                            left_over_text(trace, finding, retained))};
  if (const auto& shortfall = retained.shortfall) {
    words.headline += fmt::format(", {}% of the memory", shortfall->percent);
    if (shortfall->bytes)
      words.evidence.push_back(fmt::format("the job was {} {} short",
                                           shortfall->is_estimated ? "about" : "at least",
                                           size_text(shortfall->bytes)));
    words.figures = {{"shortfall_bytes", shortfall->bytes}};
  }
  return words;
}

}  // namespace gpumemtrace::analyzer
