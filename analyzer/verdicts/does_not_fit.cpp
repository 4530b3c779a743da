#include "analyzer/verdicts/rules.h"
#include "analyzer/verdicts/savings.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Stage;

// With those that change where the weights are, which no replay shows.
std::vector<Remedy> remedies_at(const trace::Trace& trace, const FailureSummary& failure,
                                const causes::Need& need) {
  std::vector<Remedy> remedies =
      remedies_for(trace, failure.facts, failure.forecast.workload, failure.requested_bytes);
  const int64_t ranks = failure.facts.number("shard_ranks").value_or(1);
  if (need.fixed && ranks > 1 && failure.facts.number("shard_units") == 1)
    remedies.push_back({RemedyId::kWrapPolicy, need.fixed->weights * (ranks - 1)});
  if (need.unmoved_bytes) remedies.push_back({RemedyId::kSpreadModel, need.unmoved_bytes});
  if (remedies.empty()) remedies.push_back({RemedyId::kSmallerTensors});
  return remedies;
}

}  // namespace

// Finds how much more than there is the job needs, at a failure that has no other cause.
std::optional<Finding> explain_by_need(const Case& job, const FailureSummary& failure) {
  const trace::Trace& trace = job.trace;
  const auto shortfall = failure.shortfall_bytes();
  const int64_t to_come = failure.stage == Stage::kOptimizer ? failure.need_bytes - failure.allocated_bytes
                                                             : failure.requested_bytes;
  Finding finding{.verdict = Verdict::kDoesNotFit,
                  .bytes = shortfall.value_or(failure.requested_bytes),
                  .lines = lines_with_request(trace, failure, failure.shares, to_come)};
  place_at(failure, finding);
  const auto batch = failure.facts.shape("batch_shape");
  const bool is_outsize = failure.requested_bytes > kOutsizeRequest.of(failure.need_bytes);
  causes::Need need{
      // Free pieces that the request could not use count too.
      .bytes = std::max(failure.need_bytes, failure.limit_bytes.value_or(0) + shortfall.value_or(0)),
      .is_estimated = failure.is_estimated,
      .limit_bytes = failure.limit_bytes,
      .is_forward_unfinished = failure.stage == Stage::kForward && !failure.is_estimated &&
                               !failure.forecast.layers_to_come &&
                               trace.category(failure.phase) == Category::kTrain,
      .fixed = failure.fixed,
      .layers_to_come = failure.forecast.layers_to_come,
      .kv_cache_to_come = failure.forecast.kv_cache_to_come,
      .unsynced_bytes = failure.fixed ? failure.facts.number("unsynced_gradient_bytes").value_or(0) : 0,
      .unmoved_bytes = failure.stage == Stage::kNone ? failure.facts.number("unmoved_bytes").value_or(0) : 0,
      .outsize_request_bytes = is_outsize ? failure.requested_bytes : 0,
      .exceeds_without_batch =
          failure.fixed && failure.limit_bytes && failure.fixed->total() > *failure.limit_bytes};
  if (batch && batch->batch_size == 1 && !failure.facts.text("sequence_first") && !need.exceeds_without_batch)
    need.single_input = batch;
  finding.remedies = remedies_at(trace, failure, need);
  if (failure.is_estimated && failure.limit_bytes)
    need.largest_batch =
        largest_batch(failure.facts, failure.forecast.workload, *failure.limit_bytes).size.value_or(0);
  need.enough_together = enough_together(trace, failure);
  finding.cause = std::move(need);
  return finding;
}

}  // namespace gpumemtrace::analyzer
