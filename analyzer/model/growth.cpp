#include "analyzer/model/growth.h"

#include <map>
#include <set>

#include "analyzer/model/code.h"
#include "analyzer/model/shapes.h"
#include "analyzer/model/thresholds.h"
#include "trace/users_code.h"

namespace gpumemtrace::analyzer {
namespace {

using trace::Failure;
using trace::Site;
using trace::Stage;
using trace::Trace;

bool can_grow(const Trace& trace, const Site& site) {
  // Kernels load bit by bit as new shapes come, and then stay. Imported memory is its exporter's.
  if (is_explained_by_tensors(trace, site) || site.layer == trace::Layer::kProcess ||
      site.layer == trace::Layer::kImported)
    return false;
  return site.allocations >= kFewestRepeats && !history_of(trace, site).empty() &&
         (site.climb.rises > 0 ||
          std::ranges::binary_search(trace.site_loops, site.id, {}, &trace::SiteLoop::site) ||
          std::ranges::any_of(history_of(trace, site),
                              [](const auto& window) { return window.least_bytes > 0; }));
}

// The sites that were rising at the failure, and still held what they had gained.
std::vector<Growth> growth_at(const Trace& trace, const Shapes& shapes, const Failure& failure) {
  std::set<int64_t> left_by_attempts;
  for (const auto& row :
       std::ranges::equal_range(trace.failure_holders, failure.id, {}, &trace::FailureHolder::failure)) {
    if (row.age == trace::Age::kEarlierAttempt) left_by_attempts.insert(row.site);
  }
  std::vector<Growth> found;
  for (const trace::Holding& holding :
       std::ranges::equal_range(trace.holdings, failure.id, {}, &trace::Holding::failure)) {
    const Site& site = trace.site(holding.site);
    if (site.device != failure.device || !can_grow(trace, site)) continue;
    auto growth = shapes.growth_of(site, &failure);
    if (!growth || holding.bytes < kMost.of(growth->trend.bytes)) continue;
    // What a few failed attempts have left is no trend.
    if (growth->trend.rises < kFewestIterations && left_by_attempts.contains(site.id)) continue;
    growth->trend.bytes = std::min(growth->trend.bytes, holding.bytes);
    found.push_back(std::move(*growth));
  }
  return found;
}

// A function that is called from one place and then from another has a site for each. The first seems to
// stop, but its line goes on in the second.
void join_successive_sites(const Trace& trace, std::vector<Growth>& all) {
  std::vector<Growth*> latest_first;
  for (Growth& growth : all) {
    if (growth.loop.id) latest_first.push_back(&growth);
  }
  std::ranges::sort(latest_first, std::greater(),
                    [](const Growth* growth) { return growth->trend.first_iteration; });
  std::map<std::pair<int64_t, const trace::Frame*>, int64_t> rising_since;  // by loop and line
  Origins origins(trace);
  for (Growth* growth : latest_first) {
    const Trend& trend = growth->trend;
    const std::pair key(growth->loop.id, origins.of(*growth->site).location);
    const auto next = rising_since.find(key);
    if (growth->shape == GrowthShape::kPlateau && next != rising_since.end() &&
        std::abs(next->second - trend.first_iteration - trend.iterations) <= 1)
      growth->shape = GrowthShape::kRising;
    if (growth->shape == GrowthShape::kRising || growth->shape == GrowthShape::kUntilFull)
      rising_since[key] = trend.first_iteration;
  }
}

// Unfreezing a model layer by layer adds gradients and optimizer state, which its weights bound. They grow
// without end only if optimizers or weights pile up with them, or they outlive their weights.
void drop_bounded_training_state(const Trace& trace, std::vector<Growth>& all) {
  const auto is_model = [](const Growth& growth) {
    return growth.site->model_bytes >= kMost.of(growth.trend.bytes);
  };
  const auto is_state = [&](const Growth& growth) {
    return is_model(growth) &&
           (growth.site->stage == Stage::kOptimizer || growth.site->stage == Stage::kBackward);
  };
  const auto is_weights = [&](const Growth& growth) { return is_model(growth) && !is_state(growth); };
  int64_t state = 0;
  for (const Growth& growth : all) state += is_state(growth) ? growth.trend.bytes : 0;
  const Facts facts(trace, trace::kNoFailure);
  const int64_t expected = facts.number("expected_gradient_bytes").value_or(state) +
                           facts.number("expected_optimizer_bytes").value_or(state);
  if (facts.number("optimizers") < kFewestRepeats && std::ranges::none_of(all, is_weights) &&
      state <= kUnfrozenSinceInventory.of(expected))
    std::erase_if(all, is_state);
}

// A snapshot does not tell where a block came from that is older than its history and freed within it. So a
// full queue seems to fill, but the device's tensors do not rise with it.
void drop_replacements_of_older_blocks(const Trace& trace, std::vector<Growth>& all) {
  constexpr int64_t kMostOlderBytes = int64_t{1} << 42;  // so that a made-up trace overflows no sum
  if (std::ranges::count(trace.frames, trace::kSnapshotFile, &trace::Frame::file) == 0) return;
  std::map<int, int64_t> freed;  // by device
  for (const Site& site : trace.sites) {
    if (site.layer == trace::Layer::kTensor && is_under_function(trace, site, trace::kBeforeHistory))
      freed[site.device] += std::clamp<int64_t>(site.allocated_bytes, 0, kMostOlderBytes) - site.live_bytes;
  }
  std::erase_if(all, [&](const Growth& growth) {
    const History history = history_of(trace, *growth.site);
    const int64_t most = kMost.of(growth.trend.bytes);
    return freed[growth.site->device] > most &&
           history.back().layer_bytes - history.front().layer_bytes < most;
  });
}

}  // namespace

bool Growth::is_hidden() const {
  return holder.has(Trait::kGraph) || holder.has(Trait::kGarbage) || holder.has(Trait::kTraceback) ||
         (holder.has(Trait::kView) && holder.visible_bytes <= kMost.of(holder.bytes));
}

std::vector<Growth> find_growth(const Trace& trace, const Failure* fatal) {
  std::vector<const Site*> sites;
  for (const Site& site : trace.sites) {
    if (can_grow(trace, site)) sites.push_back(&site);
  }
  if (sites.empty()) return {};
  const Shapes shapes(trace);
  std::map<int64_t, Growth> by_site;
  // A job that catches its errors may run on with a full GPU, so its first failure counts like a fatal one.
  const Failure* first = trace.failures.empty() ? nullptr : &trace.failures.front();
  if (first && fatal && first->id == fatal->id) first = nullptr;
  for (const Failure* failure : {fatal, first}) {
    if (!failure) continue;
    std::vector<Growth> rising = growth_at(trace, shapes, *failure);
    int64_t bytes = 0;
    for (const Growth& growth : rising)
      bytes += growth.shape == GrowthShape::kUntilFull ? growth.trend.bytes : 0;
    const bool is_fatal = failure == fatal;
    // Something else, such as a batch that was too large, filled the GPU.
    if (bytes < (is_fatal ? std::min(kContributingGrowth.of(failure->allocated_bytes),
                                     std::max(kLeastLeak, failure->requested_bytes))
                          : kDominantLeak.of(failure->allocated_bytes))) {
      std::erase_if(
          rising, [&](const Growth& growth) { return !is_fatal || growth.shape == GrowthShape::kUntilFull; });
    }
    for (Growth& growth : rising) by_site.try_emplace(growth.site->id, std::move(growth));
  }
  std::vector<Growth> all;
  for (const Site* site : sites) {
    if (const auto known = by_site.find(site->id); known != by_site.end()) {
      all.push_back(std::move(known->second));
    } else if (auto growth = shapes.growth_of(*site, nullptr)) {
      all.push_back(std::move(*growth));
    }
  }
  join_successive_sites(trace, all);
  drop_bounded_training_state(trace, all);
  drop_replacements_of_older_blocks(trace, all);
  return all;
}

}  // namespace gpumemtrace::analyzer
