#include "analyzer/model/steady_state.h"

#include <map>

#include "analyzer/model/history.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Site;
using trace::SiteWindow;
using trace::Trace;

constexpr size_t kFewestWindows = 3;
// An odd iteration can straddle two windows.
constexpr size_t kOddWindows = 2;

// Counted from the highest.
int64_t nth_highest(History history, int64_t SiteWindow::* column, size_t rank) {
  std::vector<int64_t> values(history.size());
  std::ranges::transform(history, values.begin(), column);
  const auto nth = values.begin() + static_cast<ptrdiff_t>(std::min(rank, values.size() - 1));
  std::ranges::nth_element(values, nth, std::greater());
  return *nth;
}

}  // namespace

// A loop over weights or layers iterates too, but all within one of the job's iterations.
bool is_looping(const Trace& trace, const Site& site, History history) {
  const bool has_passes = trace.process.progress.passes || trace.process.progress.backwards;
  return history.size() >= kFewestWindows && (recycles(history) || site.stage != trace::Stage::kNone) &&
         (!has_passes || sum_of(history, &SiteWindow::iterations) >= int64_t{kFewestWindows});
}

std::optional<SteadyState> steady_state(const Trace& trace, int device, int64_t time_ns, bool also_after) {
  std::map<trace::Category, std::pair<SteadyState, int64_t>> loops;
  for (const Site& site : trace.sites) {
    if (site.device != device || site.layer != trace::Layer::kTensor) continue;
    const History all = history_of(trace, site), before = until(all, time_ns);
    if (!is_looping(trace, site, also_after ? all : before)) continue;
    auto& [steady, weight] = loops[trace.category(site.phase)];
    steady.category = trace.category(site.phase);
    const History whole = before.first(before.empty() ? 0 : before.size() - 1);
    steady.peak_bytes =
        std::max(steady.peak_bytes, also_after ? nth_highest(all, &SiteWindow::layer_bytes, kOddWindows)
                                               : nth_highest(whole, &SiteWindow::layer_bytes, 0));
    steady.iterations =
        std::max(steady.iterations,
                 sum_of(before, trace.process.progress.passes ? &SiteWindow::iterations : &SiteWindow::hits));
    if (!whole.empty()) steady.last_ns = std::max(steady.last_ns, whole.back().end_ns);
    weight += site.allocations;
  }
  std::erase_if(loops,
                [](const auto& loop) { return loop.second.first.iterations < int64_t{kFewestWindows}; });
  if (loops.empty()) return std::nullopt;
  // Training is what a job that trains is sized for.
  if (loops.contains(trace::Category::kTrain)) return loops[trace::Category::kTrain].first;
  return std::ranges::max_element(loops, {}, [](const auto& loop) { return loop.second.second; })
      ->second.first;
}

std::vector<Share> excess_of(const Trace& trace, const SteadyState& steady,
                             const std::vector<Share>& shares) {
  std::vector<Share> excess;
  for (Share share : shares) {
    const History history = history_of(trace, *share.site);
    if (history.empty() || history.back().end_ns <= steady.last_ns) continue;
    if (trace.category(share.site->phase) == steady.category && is_looping(trace, *share.site, history)) {
      share.bytes -= nth_highest(history, &SiteWindow::greatest_bytes, history.size() / 2);
    }
    // Workspaces, weights and optimizer state that were there before.
    if (history.front().end_ns <= steady.last_ns) share.bytes -= share.site->model_bytes;
    if (share.bytes > 0) excess.push_back(share);
  }
  return excess;
}

}  // namespace gpumemtrace::analyzer
