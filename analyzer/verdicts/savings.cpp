#include "analyzer/verdicts/savings.h"

#include <cmath>

#include "analyzer/verdicts/frameworks/advice.h"
#include "analyzer/verdicts/remedies/changes.h"

namespace gpumemtrace::analyzer {
namespace {

int64_t saved_by(std::span<const Change> changes, const Setting& setting, Workload workload,
                 int64_t peak_bytes) {
  for (const Change& change : changes) {
    for (Iteration& iteration : workload) change.apply(setting, iteration);
  }
  return peak_bytes - peak_of(workload);
}

// How many times its batch an iteration could take, and stay within `usable` bytes at every moment.
double room_to_grow(const Iteration& iteration, double usable) {
  const std::vector<int64_t> all = iteration.levels(),
                             growing = iteration.levels(std::mem_fn(&Tensor::grows_with_batch)),
                             pairwise = iteration.levels(std::mem_fn(&Tensor::is_pairwise));
  // A free piece may be just too small for the largest tensor.
  Tensor gap;
  for (const Tensor& tensor : iteration.tensors) {
    const bool is_single = tensor.grows_with_batch() && (!tensor.row || tensor.row->blocks == 1);
    if (is_single && std::pair(tensor.is_pairwise, tensor.bytes) > std::pair(gap.is_pairwise, gap.bytes))
      gap = tensor;
  }
  double factor = kMostBatchGrowth;
  for (int moment = 0; moment < iteration.end; ++moment) {
    const double room = usable - static_cast<double>(all[moment] - growing[moment]),
                 square = static_cast<double>(pairwise[moment] + (gap.is_pairwise ? gap.bytes : 0)),
                 linear = static_cast<double>(growing[moment] + gap.bytes) - square;
    if (room <= 0) return 0;
    if (linear + square > 0)
      factor = std::min(factor, 2 * room / (linear + std::sqrt(linear * linear + 4 * square * room)));
  }
  return factor;
}

// Never against a lower bound.
std::optional<bool> is_enough(const FailureSummary& failure, int64_t saved_bytes, bool joins_pieces = false) {
  if (failure.is_refusal() || !failure.limit_bytes) return std::nullopt;
  const int64_t left = failure.need_bytes - saved_bytes;
  if (left > *failure.limit_bytes) return false;
  const int64_t usable = std::min(kUsableCache.of(*failure.limit_bytes),
                                  *failure.limit_bytes - (joins_pieces ? 0 : failure.idle_bytes()));
  return failure.is_estimated && left <= usable ? std::optional(true) : std::nullopt;
}

}  // namespace

const Iteration& highest_of(const Workload& workload) {
  // Of two that are as high, the later has the optimizer's state throughout.
  return *std::ranges::max_element(workload.rbegin(), workload.rend(), {}, &Iteration::peak_bytes);
}

std::vector<Remedy> remedies_for(const trace::Trace& trace, const Facts& facts, const Workload& workload,
                                 int64_t request_bytes) {
  const Setting setting{trace, facts, highest_of(workload), request_bytes};
  const int64_t peak = peak_of(workload);
  const Frameworks frameworks = frameworks_of(trace, facts, setting.highest.builds_graph);
  std::vector<Remedy> remedies;
  for (const Change& change : kChanges) {
    const int64_t saved = saved_by({&change, 1}, setting, workload, peak);
    if (saved <= kLeastUsefulRemedy.of(peak)) continue;
    remedies.push_back({.id = change.remedy,
                        .saves_bytes = saved,
                        .frameworks = frameworks,
                        .batch_size = batch_size_of(facts, setting.highest).value_or(0),
                        .layer = layer_type_of(setting.highest)});
  }
  return remedies;
}

std::vector<RemedyId> enough_together(const trace::Trace& trace, const FailureSummary& failure) {
  const Workload& workload = failure.forecast.workload;
  const Setting setting{trace, failure.facts, highest_of(workload), failure.requested_bytes};
  const int64_t peak = peak_of(workload);
  const auto suffices = [&](std::span<const Change> changes) {
    return is_enough(failure, saved_by(changes, setting, workload, peak)).value_or(false);
  };
  if (!failure.is_estimated || !suffices(kChanges)) return {};
  if (std::ranges::any_of(kChanges, [&](const Change& change) { return suffices({&change, 1}); })) return {};
  std::vector<Change> chosen(kChanges.begin(), kChanges.end());
  // The table has the dearest last, so those are done without first.
  for (size_t index = chosen.size(); index-- > 0;) {
    std::vector<Change> rest = chosen;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(index));
    if (suffices(rest)) chosen = std::move(rest);
  }
  std::vector<RemedyId> ids;
  std::ranges::transform(chosen, std::back_inserter(ids), &Change::remedy);
  return ids;
}

void mark_if_enough(const FailureSummary& failure, Remedy& remedy) {
  if (!remedy.saves_bytes) return;
  // It lets the cache hold more tensors, and makes none smaller.
  const bool is_of_cache = remedy.id == RemedyId::kExpandableSegments;
  remedy.is_enough = is_enough(failure, is_of_cache ? 0 : *remedy.saves_bytes, is_of_cache);
  // The tensors may have fitted as they were, in pieces that were too small.
  if (remedy.is_enough == true && !is_of_cache && remedy.saves_bytes < failure.lacking_bytes())
    remedy.is_enough.reset();
  remedy.is_of_lower_bound = !failure.is_estimated && is_replayed(remedy.id);
}

void sort_by_cost(std::vector<Remedy>& remedies) {
  std::ranges::stable_sort(remedies, {}, [](const Remedy& remedy) {
    const int doubt = remedy.is_enough == true ? 0 : remedy.is_enough == false ? 2 : 1;
    return std::tuple(doubt, cost_of(remedy.id), -remedy.saves_bytes.value_or(0));
  });
}

LargestBatch largest_batch(const Facts& facts, const Workload& workload, int64_t limit_bytes) {
  const Iteration& highest = highest_of(workload);
  const auto usable = static_cast<double>(kUsableCache.of(limit_bytes));
  double factor = kMostBatchGrowth;
  for (const Iteration& iteration : workload) {
    if (iteration.builds_graph == highest.builds_graph && iteration.input.batch_size)
      factor = std::min(factor, room_to_grow(iteration, usable));
  }
  if (!highest.input.batch_size || factor >= kMostBatchGrowth) return {};
  const std::optional<int64_t> size = batch_size_of(facts, highest);
  return {factor,
          size ? std::optional(static_cast<int64_t>(factor * static_cast<double>(*size))) : std::nullopt};
}

}  // namespace gpumemtrace::analyzer
