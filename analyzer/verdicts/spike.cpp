// One phase or iteration that takes far more than the steady ones before it.
#include "analyzer/model/history.h"
#include "analyzer/model/steady_state.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/verdicts/rules.h"
#include "analyzer/verdicts/savings.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Category;
using trace::Site;
using trace::Trace;

void explain_copies(const Trace& trace, const std::vector<Share>& excess, const Breakdown& kinds,
                    Finding& spike) {
  auto& cause = std::get<causes::Spike>(spike.cause);
  if (!excess.empty()) {
    cause.copied_bytes = total_of(excess);
    cause.is_in_state_dict =
        is_under_function(trace, *std::ranges::max(excess, {}, &Share::bytes).site, "state_dict");
  }
  const int64_t trainable = kinds.parameter_bytes(true);
  const int64_t frozen = kinds.parameter_bytes(false) + kinds.bytes(trace::Kind::kBuffers);
  if (cause.is_in_state_dict && trainable && frozen > trainable) {
    cause.copied_model = {frozen, trainable};
    spike.remedies.push_back({RemedyId::kSaveTrainableOnly, total_of(excess)});
  }
  const bool is_saving = trace.category(spike.phase) == Category::kCheckpoint;
  spike.remedies.push_back(
      {is_saving ? RemedyId::kSaveFromCpu : RemedyId::kFreeBeforeLoading, total_of(excess)});
}

void explain(const Trace& trace, const SteadyState& steady, const std::vector<Share>& excess,
             const Breakdown& kinds, Finding& spike) {
  const Category category = trace.category(spike.phase);
  if (is_copying(category)) return explain_copies(trace, excess, kinds, spike);
  std::vector<Share> loaded;
  std::ranges::copy_if(excess, std::back_inserter(loaded),
                       [&](const Share& share) { return is_copying(trace.category(share.site->phase)); });
  if (total_of(loaded) > kMost.of(total_of(excess))) {
    spike.remedies.push_back({RemedyId::kFreeBeforeRunning, total_of(loaded)});
  } else {
    spike.remedies.push_back(
        {category == steady.category ? RemedyId::kLimitInput : RemedyId::kSmallerBatchInPhase, spike.bytes});
  }
}

// Training has settled only when a step has run with the optimizer's state in place.
bool has_settled(const Trace& trace, const FailureSummary& failure, const SteadyState& steady,
                 bool is_odd_batch) {
  if (trace.category(failure.phase) != Category::kTrain) return true;
  if (steady.category != Category::kTrain || failure.starts_later_stage()) return false;
  return failure.progress.steps >= kStepsToSettle || is_odd_batch || !failure.facts.text("optimizer");
}

bool fell_back(const Trace& trace, const Site& site, const trace::LayerTotals& tensors, int64_t level) {
  if (is_copying(trace.category(site.phase))) {
    return std::ranges::any_of(trace.phase_devices, [&](const trace::PhaseDevice& row) {
      return row.phase == site.phase && row.device == site.device && row.after_bytes < level;
    });
  }
  // The end of a job frees everything, so a loop's site must be seen at work again.
  const History history = history_of(trace, site);
  if (history.size() >= kFewestRepeats && trace.category(site.phase) != Category::kEval)
    return site.last_layer_bytes < level;
  return tensors.live_bytes < level;
}

std::optional<Finding> spike_at_peak(const Trace& trace, const trace::LayerTotals& tensors) {
  const auto steady = steady_state(trace, tensors.device, tensors.peak_ns, true);
  const Site* site = site_at_peak(trace, tensors);
  if (!steady || !site) return std::nullopt;
  const Category category = trace.category(site->phase);
  const int64_t above = tensors.peak_bytes - steady->peak_bytes;

  if (above <
      std::max(kLeastSpike, (is_copying(category) ? kSpikeOfCopy : kSpikeOfBatch).of(steady->peak_bytes)))
    return std::nullopt;
  if (category == Category::kTrain && steady->category != category) return std::nullopt;
  // A script's statements differ in size, and only a phase or an iteration has a normal to be held to.
  if ((category == steady->category || !site->phase) && history_of(trace, *site).size() < kFewestRepeats)
    return std::nullopt;
  if (!fell_back(trace, *site, tensors, steady->peak_bytes + kMost.of(above))) return std::nullopt;

  const std::vector<Share> excess =
      excess_of(trace, *steady, shares_at_peak(trace, tensors.device, tensors.layer));
  if (excess.empty()) return std::nullopt;
  Finding spike{.verdict = Verdict::kSpike,
                .cause = causes::Spike{steady->category, steady->peak_bytes, true},
                .device = tensors.device,
                .bytes = above,
                .phase = site->phase,
                .stage = site->stage,
                .start_ns = tensors.peak_ns,
                .end_ns = tensors.peak_ns,
                .lines = lines_of(trace, excess)};
  add_callers(trace, excess, spike.lines);
  explain(trace, *steady, excess, breakdown_of(trace, trace::kNoFailure, tensors.device, tensors.peak_bytes),
          spike);
  return spike;
}

}  // namespace

// Finds one that failed.
std::optional<Finding> explain_by_spike(const Case& job, const FailureSummary& failure) {
  const Trace& trace = job.trace;
  const auto steady = steady_state(trace, failure.device, failure.time_ns, false);
  if (!steady) return std::nullopt;
  const Category category = trace.category(failure.phase);
  const auto batch = failure.facts.shape("batch_shape"), usual = failure.facts.shape("usual_batch_shape");
  const bool is_odd_batch = failure.has_odd_batch();
  const int64_t reached = failure.allocated_bytes + failure.requested_bytes,
                above = reached - steady->peak_bytes;
  const bool is_higher = category == steady->category && !is_odd_batch
                             ? above > kSpikeAtFailure.of(steady->peak_bytes)
                             : above > 0;
  if (!is_higher || !has_settled(trace, failure, *steady, is_odd_batch)) return std::nullopt;
  // As much has fitted before, though a loop of two or three iterations does not show it as steady.
  const trace::LayerTotals* tensors = totals_of(trace, failure.device, trace::Layer::kTensor);
  if (category == steady->category && !is_odd_batch && tensors && tensors->peak_ns < failure.time_ns &&
      tensors->peak_bytes >= reached)
    return std::nullopt;

  const std::vector<Share> excess = excess_of(trace, *steady, failure.shares);
  Finding spike{.verdict = Verdict::kSpike,
                .cause = causes::Spike{steady->category, steady->peak_bytes, false},
                .bytes = above,
                .lines = lines_with_request(trace, failure, excess, failure.requested_bytes)};
  place_at(failure, spike);
  explain(trace, *steady, excess, failure.kinds, spike);
  auto& cause = std::get<causes::Spike>(spike.cause);
  if (!failure.is_copying) {
    const std::vector<Remedy> replayed = remedies_for(trace, failure.facts, failure.forecast.workload);
    if (std::ranges::count(replayed, RemedyId::kSmallerBatch, &Remedy::id))
      std::erase_if(spike.remedies,
                    [](const Remedy& remedy) { return remedy.id == RemedyId::kSmallerBatchInPhase; });
    std::ranges::copy(replayed, std::back_inserter(spike.remedies));
  }
  if (is_odd_batch && batch && usual) cause.odd_batch = {*batch, *usual};
  const int64_t copied = failure.facts.number("copied_model_bytes").value_or(0);
  if (failure.is_copying && copied >= kMost.of(total_of(excess)) && copied > 0) {
    cause.second_copy = {failure.facts.text("copied_model").value_or(""), copied};
    spike.remedies.push_back({RemedyId::kReuseModel, copied});
  }
  return spike;
}

// Finds one that fell back without a failure.
std::vector<Finding> find_spikes(const Case& job) {
  std::vector<Finding> findings;
  for (const trace::LayerTotals& tensors : job.tensor_layers()) {
    if (job.is_peak_of_failure(tensors)) continue;
    // A leak's peak is no finding of its own.
    if (auto spike = spike_at_peak(job.trace, tensors);
        spike && job.leaked_tensor_bytes(tensors.device) < kDominantLeak.of(spike->bytes))
      findings.push_back(std::move(*spike));
  }
  return findings;
}

}  // namespace gpumemtrace::analyzer
