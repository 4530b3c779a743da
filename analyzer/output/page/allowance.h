// How much of the page each process gets, so that its size follows neither the job's length nor its width.
#pragma once
#include <set>
#include <span>

#include "analyzer/results/summary.h"

namespace gpumemtrace::analyzer {

// All are for one layer of one device.
struct PageAllowance {
  size_t windows, slices, sites, changes, spans;
};

// The processes that the findings are about get more than the rest. `runs` share the page.
PageAllowance page_allowance(const Summary& summary, const ProcessSummary& process, int runs);

// The few GPUs whose peak is shown with its picture and its tensors: those in trouble, then the fullest.
std::set<const DeviceSummary*> gpus_in_detail(const Summary& summary);

// Divides a series into runs of neighbours, about `wanted` of them and at most three times that. A run is
// limited in time as well as in number, so that a pause is not merged with the work beside it.
template <class Item, class Start, class End>
std::vector<std::span<const Item>> thinned(std::span<const Item> items, size_t wanted, Start start_of,
                                           End end_of) {
  std::vector<std::span<const Item>> runs;
  if (items.empty()) return runs;
  const size_t most = (items.size() + wanted - 1) / wanted;
  const double longest =
      (static_cast<double>(end_of(items.back())) - static_cast<double>(start_of(items.front()))) /
      static_cast<double>(wanted);
  for (const Item& item : items) {
    const bool joins =
        !runs.empty() && runs.back().size() < most &&
        static_cast<double>(end_of(item)) - static_cast<double>(start_of(runs.back().front())) <= longest;
    if (joins) {
      runs.back() = {runs.back().data(), runs.back().size() + 1};
    } else {
      runs.emplace_back(&item, 1);
    }
  }
  return runs;
}

}  // namespace gpumemtrace::analyzer
