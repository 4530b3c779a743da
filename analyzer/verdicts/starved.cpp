#include "analyzer/verdicts/starved.h"

#include <fmt/format.h>

#include "analyzer/model/libraries.h"
#include "analyzer/model/quantities.h"
#include "analyzer/verdicts/fragmentation.h"

namespace gpumemtrace::analyzer {

static void advise_on_starving(const trace::Trace& trace, const FailureSummary& failure, Finding& finding) {
  const int64_t idle = failure.idle_bytes();
  finding.evidence.push_back(
      fmt::format("PyTorch gives its cache back when its own request fails, and not when {} does",
                  failure.library == kOwnCode ? "another" : failure.library + "'s"));
  if (const int64_t releasable = idle - failure.stranded_bytes; releasable >= failure.lacking_bytes()) {
    finding.remedies.push_back({"call torch.cuda.empty_cache() just before this line", idle});
  } else {
    finding.ruled_out.push_back(
        fmt::format("torch.cuda.empty_cache(): {} of that is in segments that tensors still use",
                    size_text(failure.stranded_bytes)));
    if (has_fixed_segments(trace)) finding.remedies.push_back(expandable_segments(idle));
  }
  finding.remedies.push_back(
      {"leave room outside PyTorch: torch.cuda.set_per_process_memory_fraction, or smaller tensors", idle});
}

Finding explain_refusal(const trace::Trace& trace, const FailureSummary& failure) {
  // A little is always idle, and a call that names no size can need much.
  constexpr int64_t kLeastForUnknownNeed = 64 << 20;
  const bool is_starved =
      failure.idle_bytes() >= (failure.has_size ? failure.lacking_bytes() : kLeastForUnknownNeed);
  Finding finding{.verdict = is_starved ? Verdict::kStarved : Verdict::kDoesNotFit,
                  .layer = failure.device == trace::kHost ? trace::Layer::kPinned : trace::Layer::kDriver,
                  .bytes = is_starved ? failure.idle_bytes() : failure.lacking_bytes(),
                  .lines = {failure.request}};
  place_at(failure, finding);
  finding.library = failure.library;
  finding.headline = fmt::format("{} was refused {}", failure.library, failure.request_text());
  if (failure.has_size) finding.figures.emplace_back("requested_bytes", failure.requested_bytes);
  if (is_starved) {
    finding.headline += fmt::format(" while {} lay idle in PyTorch's cache", size_text(failure.idle_bytes()));
    finding.figures.emplace_back("idle_bytes", failure.idle_bytes());
    advise_on_starving(trace, failure, finding);
    return finding;
  }
  if (failure.free_bytes) finding.headline += fmt::format(", with {} free", size_text(*failure.free_bytes));
  if (failure.has_size)
    finding.lines = lines_with_request(trace, failure, failure.shares_in_the_way(), failure.requested_bytes);
  finding.remedies.push_back({failure.device == trace::kHost
                                  ? "pin less at a time, or raise the limit on locked memory (ulimit -l)"
                                  : "take less at these lines, or use a GPU with more memory"});
  return finding;
}

}  // namespace gpumemtrace::analyzer
