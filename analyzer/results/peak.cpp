#include "analyzer/results/peak.h"

#include "analyzer/model/room.h"
#include "analyzer/model/tensor_roles.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Stage;
using trace::Trace;

Stage stage_at(const Iteration& iteration, int moment) {
  if (moment >= iteration.step && moment < iteration.step_end) return Stage::kOptimizer;
  if (moment >= iteration.backward && moment < iteration.backward_end) return Stage::kBackward;
  return moment < std::min(iteration.backward, iteration.step) && iteration.input.elements ? Stage::kForward
                                                                                           : Stage::kNone;
}

// Each point is the highest of the moments that it stands for, which are all of one stage.
StepProfile profile_of(const Iteration& iteration) {
  constexpr int kPoints = 160;
  const int stride = std::max(1, (iteration.end - iteration.start) / kPoints);
  const std::vector<int64_t> levels = iteration.levels();
  std::vector<int> moments;
  for (int moment = iteration.start, since = 0; moment < iteration.end; ++moment) {
    if (moments.empty() || moment - since >= stride ||
        stage_at(iteration, moment) != stage_at(iteration, since))
      moments.push_back(since = moment);
    if (levels[moment] > levels[moments.back()]) moments.back() = moment;
  }
  StepProfile profile;
  for (const int moment : moments) profile.points.push_back({stage_at(iteration, moment), {}});
  for (const trace::Kind kind : kKinds) {
    const std::vector<int64_t> own =
        iteration.levels([&](const Tensor& tensor) { return kind_of(tensor) == kind; });
    for (size_t index = 0; index < moments.size(); ++index)
      profile.points[index].bytes[static_cast<size_t>(kind)] = own[moments[index]];
  }
  return profile;
}

// What the card has for PyTorch's cache, beside all else that was on it.
std::optional<int64_t> cache_limit(const Trace& trace, int device, const Sum* highest) {
  const auto capacity = capacity_of(trace, device);
  if (!capacity || !highest) return std::nullopt;
  const int64_t outside = highest->process_bytes.value_or(highest->explained_bytes()) -
                          highest->reserved_bytes() + highest->other_bytes().value_or(0);
  return std::min(*capacity - outside, allowed_bytes_on(trace, device, *capacity));
}

void advise(const Trace& trace, const Facts& facts, const Workload& workload, std::optional<int64_t> limit,
            PeakSummary& peak) {
  peak.remedies = remedies_for(trace, facts, workload);
  peak.batch_size = batch_size_of(facts, highest_of(workload));
  if (limit) peak.largest_batch = largest_batch(facts, workload, *limit);
}

}  // namespace

PeakSummary summarise_peak(const Trace& trace, const trace::LayerTotals& tensors, const FailureSummary* fatal,
                           const Sum* highest) {
  PeakSummary peak{.bytes = tensors.peak_bytes};
  const std::vector<Share> shares = shares_at_peak(trace, tensors.device, tensors.layer);
  const trace::Site* site = site_at_peak(trace, tensors);
  if (site) std::tie(peak.phase, peak.stage) = std::pair(site->phase, site->stage);
  peak.holders = holders_of(trace, shares);
  if (const trace::Peak* row = peak_row_of(trace, tensors))
    std::tie(peak.steps, peak.stranded_bytes) = std::pair(row->steps, row->stranded_bytes);

  const Workload workload = read_iterations(trace, trace::kNoFailure, tensors.device);
  const auto iteration = std::ranges::find_if(workload, [&](const Iteration& one) {
    return one.row->peak_bytes == tensors.peak_bytes && one.end > 0;
  });
  if (iteration == workload.end()) {
    peak.composition = composition_of(trace, shares);
  } else {
    const std::vector<int64_t> levels = iteration->levels();
    peak.composition = composition_at(trace, *iteration,
                                      static_cast<int>(std::ranges::max_element(levels) - levels.begin()));
    peak.step = profile_of(*iteration);
  }
  if (fatal && fatal->device == tensors.device && !fatal->is_refusal()) {
    peak.is_at_failure = fatal->allocated_bytes == tensors.peak_bytes;
    if (peak.is_at_failure) peak.composition = fatal->composition;
    if (peak.is_at_failure) peak.holders.assign(fatal->holders.begin(), fatal->holders.end());
    advise(trace, fatal->facts, fatal->forecast.workload,
           fatal->is_estimated ? fatal->limit_bytes : std::nullopt, peak);
    for (Remedy& remedy : peak.remedies) mark_if_enough(*fatal, remedy);
  } else if (iteration != workload.end() && !trace.process.failures) {
    // Where the job went on from an error, its peak is that of work that it gave up.
    advise(trace, Facts(trace, trace::kNoFailure), workload, cache_limit(trace, tensors.device, highest),
           peak);
    auto& [factor, size] = peak.largest_batch;
    if (factor) std::tie(factor, size) = std::pair(std::max(*factor, 1.0), std::max(size, peak.batch_size));
  }
  sort_by_cost(peak.remedies);
  return peak;
}

}  // namespace gpumemtrace::analyzer
