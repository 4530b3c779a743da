#include "analyzer/model/sum.h"

#include <algorithm>
#include <map>

#include "analyzer/model/libraries.h"
#include "analyzer/model/thresholds.h"
#include "analyzer/model/vllm.h"

namespace gpumemtrace::analyzer {

using trace::Backing;

static Part part_of(const trace::Trace& trace, const trace::Site& site) {
  switch (site.backing) {
    case Backing::kManaged:
      return Part::kManaged;
    case Backing::kImported:
      return Part::kImported;
    case Backing::kGraph:
      return Part::kGraphs;
    case Backing::kContext:
      return Part::kContext;
    case Backing::kCode:
      return Part::kModules;
    default:
      if (is_vllm_cache(trace, site)) return Part::kKvCache;
      return is_explained_by_tensors(trace, site) && site.backing != Backing::kPool ? Part::kCache
                                                                                    : Part::kLibrary;
  }
}

std::optional<int64_t> capacity_of(const trace::Trace& trace, int device) {
  const auto found = std::ranges::find(trace.devices, device, &trace::Device::device);
  return found == trace.devices.end() ? std::nullopt : found->capacity_bytes;
}

bool is_start_up_pool(const trace::Trace& trace, const trace::Site& site) {
  const int64_t capacity = capacity_of(trace, site.device).value_or(INT64_MAX);
  // It is working memory, or small.
  if (site.in_cache || site.in_operation || site.allocated_bytes < kLeastPool.of(capacity)) return false;
  const bool is_kept = site.frees == 0 || site.last_free == trace.process.progress.allocations;
  if (site.layer == trace::Layer::kDriver) {
    return site.allocations == 1 && is_kept &&
           (site.allocated_bytes >= kLeastUnknownPool.of(capacity) || takes_a_pool(library_of(trace, site)));
  }
  // As tensors: equal ones, made in one go to fill what the model left, and then used for longer than that
  // took.
  const int64_t span = site.last_allocation - site.first_allocation + 1;
  const auto fills_card = [&](const trace::LayerTotals& totals) {
    return totals.device == site.device && totals.layer == site.layer &&
           totals.peak_bytes >= kFilledByPool.of(capacity);
  };
  return site.layer == trace::Layer::kTensor && site.model_bytes == 0 &&
         site.allocations >= kFewestPoolTensors && site.allocated_bytes % site.allocations == 0 &&
         site.bytes_at_peak == site.allocated_bytes &&
         span <= kMostAllocationsPerPoolTensor * site.allocations &&
         trace.process.progress.allocations - site.last_allocation > kPoolUsedTimesLonger * span &&
         std::ranges::any_of(trace.layers, fills_card);
}

int64_t Sum::reserved_bytes() const {
  int64_t sum = 0;
  for (const Term& term : terms)
    sum += term.part == Part::kTensors || term.part == Part::kCache ? term.bytes : 0;
  return sum;
}

int64_t Sum::explained_bytes() const {
  int64_t bytes = 0;
  for (const Term& term : terms) bytes += term.is_in_sum() ? term.bytes : 0;
  return bytes;
}

std::optional<int64_t> Sum::unexplained_bytes() const {
  return process_bytes ? std::optional(*process_bytes - explained_bytes()) : std::nullopt;
}

std::optional<int64_t> Sum::other_bytes() const {
  int64_t listed = 0;
  for (const trace::Neighbour& neighbour : neighbours) listed += neighbour.bytes.value_or(0);
  if (!card_bytes) return neighbours.empty() ? std::nullopt : std::optional(listed);
  // The card's figure has our managed memory, and the process's may not.
  const auto managed = std::ranges::find(terms, Part::kManaged, &Term::part);
  return std::max(listed, *card_bytes - process_bytes.value_or(explained_bytes()) -
                              (managed == terms.end() ? 0 : managed->bytes));
}

std::optional<Sum> sum_at(const trace::Trace& trace, int64_t moment, int device) {
  const auto is_wanted = [&](const auto& row) { return row.moment == moment && row.device == device; };
  const auto reading = std::ranges::find_if(trace.readings, is_wanted);
  if (reading == trace.readings.end()) return std::nullopt;
  Sum sum{*reading};
  std::ranges::copy_if(trace.neighbours, std::back_inserter(sum.neighbours), is_wanted);
  std::ranges::stable_sort(sum.neighbours, std::greater(), &trace::Neighbour::bytes);

  struct Gathered {
    int64_t bytes = 0, pool_bytes = 0;
    std::vector<Share> shares;
  };
  std::map<std::pair<Part, std::string>, Gathered> gathered{{{Part::kPoolIdle, ""}, {sum.pool_idle_bytes}},
                                                            {{Part::kRounding, ""}, {sum.rounding_bytes}},
                                                            {{Part::kUnmapped, ""}, {sum.unmapped_bytes}}};
  Gathered& tensors = gathered[{Part::kTensors, ""}];
  for (const trace::ReadingShare& share : trace.reading_shares) {
    if (!is_wanted(share)) continue;
    const trace::Site& site = trace.site(share.site);
    const Part part = part_of(trace, site);
    const int64_t in_tensors =
        trace::is_in_nvml(site.backing) ? std::min(share.bytes, share.tensor_bytes) : 0;
    tensors.bytes += in_tensors;
    Gathered& rest = gathered[{part, part == Part::kLibrary ? library_of(trace, site) : ""}];
    rest.bytes += share.bytes - in_tensors;
    if (part == Part::kLibrary && is_start_up_pool(trace, site)) rest.pool_bytes += share.bytes - in_tensors;
    if (part != Part::kCache) rest.shares.push_back({&site, share.bytes - in_tensors, 1});
  }
  for (const trace::Site& site : trace.sites) {
    if (site.device != device || site.layer != trace::Layer::kTensor || !is_start_up_pool(trace, site) ||
        tensors.pool_bytes + site.allocated_bytes > tensors.bytes) {
      continue;
    }
    tensors.pool_bytes += site.allocated_bytes;
    tensors.shares.push_back({&site, site.allocated_bytes, site.allocations});
  }
  for (const auto& [key, found] : gathered) {
    if (found.bytes)
      sum.terms.push_back(
          {key.first, key.second, found.bytes, lines_of(trace, found.shares), found.pool_bytes});
  }
  for (const trace::LayerTotals& totals : trace.layers) {
    if (moment != trace::kHighestReading || totals.device != device || totals.layer != trace::Layer::kTensor)
      continue;
    for (Term& term : sum.terms) {
      if (term.part == Part::kCache && totals.peak_bytes - tensors.bytes > kCacheUsedAtPeak.of(term.bytes))
        term.tensor_peak_bytes = totals.peak_bytes;
    }
  }
  std::ranges::stable_sort(sum.terms, {}, [](const Term& term) { return std::pair(term.part, -term.bytes); });
  return sum;
}

}  // namespace gpumemtrace::analyzer
