#include "analyzer/output/page/histories.h"

#include "analyzer/model/site_kinds.h"
#include "analyzer/model/slices.h"
#include "analyzer/output/page/allowance.h"
#include "analyzer/output/page/segment_map.h"
#include "analyzer/results/free_space.h"

namespace gpumemtrace::analyzer {
namespace {

struct Landmark {
  const char* what;
  int64_t time_ns;
  std::vector<Share> shares{};
  const FailureSummary* failure = nullptr;
};

// A search for a batch size can fail many times alike, so the latest stand for those that were survived.
std::vector<const FailureSummary*> shown_failures(const ProcessSummary& process, int device) {
  constexpr size_t kMostFailures = 4;
  std::vector<const FailureSummary*> failures;
  for (const FailureSummary& failure : process.failures) {
    if (failure.device == device) failures.push_back(&failure);
  }
  while (failures.size() > kMostFailures)
    failures.erase(failures.front()->survived ? failures.begin() : failures.end() - 1);
  return failures;
}

std::vector<Landmark> landmarks_of(const ProcessSummary& process, const trace::LayerTotals& totals) {
  const trace::Trace& trace = *process.trace;
  const auto is_here = [&](const trace::Site& site) {
    return site.device == totals.device && site.layer == totals.layer;
  };
  std::vector<Landmark> landmarks{
      {"peak", totals.peak_ns, shares_at_peak(trace, totals.device, totals.layer)}};
  for (const FailureSummary* failure : shown_failures(process, totals.device)) {
    Landmark& landmark = landmarks.emplace_back(Landmark{"failure", failure->time_ns, {}, failure});
    for (const trace::Holding& held : trace.holdings) {
      if (held.failure == failure->id && is_here(trace.site(held.site)))
        landmark.shares.push_back({&trace.site(held.site), held.bytes, held.blocks});
    }
  }
  Landmark& end = landmarks.emplace_back(Landmark{"end", trace.process.duration_ns});
  for (const trace::Site& site : trace.sites) {
    if (is_here(site)) end.shares.push_back({&site, site.live_bytes, site.live_blocks()});
  }
  return landmarks;
}

// By the most that each held.
std::vector<const trace::Site*> largest_first(const trace::Trace& trace, const std::vector<LiveSlice>& slices,
                                              const std::vector<Landmark>& landmarks) {
  std::vector<int64_t> most(trace.sites.size() + 1, -1);
  const auto note = [&](const std::vector<Share>& shares) {
    for (const Share& share : shares) most[share.site->id] = std::max(most[share.site->id], share.bytes);
  };
  for (const LiveSlice& slice : slices) note(slice.shares);
  for (const Landmark& landmark : landmarks) note(landmark.shares);
  std::vector<const trace::Site*> sites;
  for (const trace::Site& site : trace.sites) {
    if (most[site.id] >= 0) sites.push_back(&site);
  }
  std::ranges::stable_sort(sites, std::greater(), [&](const trace::Site* site) { return most[site->id]; });
  return sites;
}

std::vector<LiveSlice> fewer_slices(const std::vector<LiveSlice>& slices, size_t wanted) {
  const auto start_of = [](const LiveSlice& slice) { return slice.start_ns; };
  const auto end_of = [&](const LiveSlice& slice) { return (&slice + (&slice != &slices.back()))->start_ns; };
  std::vector<LiveSlice> fewer;
  // The last is what was left, and lasts until the end.
  for (const auto run : thinned(std::span(slices).first(slices.size() - 1), wanted, start_of, end_of))
    fewer.emplace_back(*std::ranges::max_element(run, {}, &LiveSlice::highest_bytes)).start_ns =
        run.front().start_ns;
  fewer.push_back(slices.back());
  return fewer;
}

std::vector<int64_t> triples(const SiteList::Amounts& now, const SiteList::Amounts& before = {}) {
  SiteList::Amounts changes = now;
  for (const auto& [site, amount] : before) {
    changes[site].first -= amount.first;
    changes[site].second -= amount.second;
  }
  std::vector<int64_t> flat;
  for (const auto& [site, amount] : changes) {
    if (amount.first || amount.second) flat.insert(flat.end(), {site, amount.first, amount.second});
  }
  return flat;
}

struct Fitted {
  std::vector<LiveSlice> slices;
  SiteList sites;
  std::vector<std::vector<int64_t>> changes{};
};

// Where every step has other shapes nothing cancels, so sites are pooled and slices merged until it fits.
Fitted fit(const trace::Trace& trace, const std::vector<LiveSlice>& slices,
           const std::vector<Landmark>& landmarks, PageAllowance allowance) {
  constexpr size_t kFewestSlices = 4;
  allowance.slices = std::min(allowance.slices, std::max(slices.size(), kFewestSlices));
  const std::vector<const trace::Site*> sites = largest_first(trace, slices, landmarks);
  while (true) {
    const auto listed = std::span(sites).first(std::min(allowance.sites, sites.size()));
    Fitted fitted{fewer_slices(slices, allowance.slices),
                  {trace, std::set<const trace::Site*>(listed.begin(), listed.end())}};
    const size_t most = allowance.slices <= kFewestSlices ? SIZE_MAX : allowance.changes;
    size_t count = 0;
    SiteList::Amounts before;
    for (const LiveSlice& slice : fitted.slices) {
      SiteList::Amounts now = fitted.sites.amounts_of(slice.shares);
      count += fitted.changes.emplace_back(triples(now, before)).size() / 3;
      if (count > most) break;
      before = std::move(now);
    }
    if (count <= most) return fitted;
    (allowance.sites > 4 * allowance.slices ? allowance.sites : allowance.slices) /= 2;
  }
}

Json slices_json(const Fitted& fitted, const SiteKinds* kinds) {
  Json json{
      {"start_seconds", array_of(fitted.slices, [](const LiveSlice& one) { return seconds(one.start_ns); })},
      {"highest_seconds",
       array_of(fitted.slices, [](const LiveSlice& one) { return seconds(one.highest_ns); })},
      {"highest_bytes", array_of(fitted.slices, [](const LiveSlice& one) { return one.highest_bytes; })},
      {"changes", fitted.changes},
      {"kinds", nullptr}};
  if (!kinds) return json;
  for (const LiveSlice& slice : fitted.slices) {
    const SiteKinds::Bytes bytes = kinds->split(slice.shares);
    for (const trace::Kind kind : kKinds)
      json["kinds"][std::string(name_of(kind))].push_back(bytes[static_cast<size_t>(kind)]);
  }
  return json;
}

Json outside_cache_json(const trace::Trace& trace, const std::vector<LiveSlice>& slices) {
  return array_of(slices, [&](const LiveSlice& slice) {
    int64_t bytes = 0;
    for (const Share& share : slice.shares) {
      if (!is_explained_by_tensors(trace, *share.site)) bytes += share.bytes;
    }
    return bytes;
  });
}

class Histories {
 public:
  void add(const ProcessSummary& process, const PageAllowance& allowance) {
    const SiteKinds kinds(*process.trace);
    for (const trace::LayerTotals& totals : process.trace->layers) add(process, totals, allowance, kinds);
    failures_before_ += std::ssize(process.failures);
  }

  Json json() const { return joined(stacks_.json(), {{"histories", histories_}, {"segment_maps", maps_}}); }

 private:
  void add(const ProcessSummary& process, const trace::LayerTotals& totals, PageAllowance allowance,
           const SiteKinds& kinds) {
    const trace::Trace& trace = *process.trace;
    const std::vector<LiveSlice> slices = slices_of(trace, totals.device, totals.layer);
    if (slices.empty()) return;
    const bool is_tensor = totals.layer == trace::Layer::kTensor;
    const std::vector<Landmark> landmarks = landmarks_of(process, totals);
    Fitted fitted = fit(trace, slices, landmarks, allowance);
    Json landmarks_json = Json::array();
    for (const Landmark& landmark : landmarks) {
      const Json failure =
          landmark.failure ? Json(failures_before_ + (landmark.failure - process.failures.data())) : Json();
      landmarks_json.push_back({{"what", landmark.what},
                                {"failure", failure},
                                {"seconds", seconds(landmark.time_ns)},
                                {"bytes", total_of(landmark.shares)},
                                {"shares", triples(fitted.sites.amounts_of(landmark.shares))}});
      if (!is_tensor || !landmark.failure) continue;
      const Json map = segment_map_json(trace, landmark.failure->id, allowance.sites, fitted.sites);
      if (map.is_null()) continue;
      maps_.push_back(joined({{"failure", failure},
                              {"history", histories_.size()},
                              {"free_space", trace::name_of(free_space_at(*landmark.failure))}},
                             map));
    }
    const bool has_kinds = is_tensor && process.devices.at(totals.device).kinds_at_peak.is_known();
    Json shown_slices = slices_json(fitted, has_kinds ? &kinds : nullptr);
    shown_slices["outside_cache_bytes"] =
        totals.layer == trace::Layer::kDriver ? outside_cache_json(trace, fitted.slices) : Json();
    histories_.push_back({{"process_index", process.index},
                          {"device", device_json(totals.device)},
                          {"layer", name_of(totals.layer)},
                          {"sites", fitted.sites.json(stacks_)},
                          {"slices", std::move(shown_slices)},
                          {"landmarks", landmarks_json}});
  }

  StackTable stacks_;
  Json histories_ = Json::array(), maps_ = Json::array();
  int64_t failures_before_ = 0;
};

}  // namespace

Json histories_json(const Summary& summary, int runs) {
  Histories histories;
  for (const ProcessSummary& process : summary.processes)
    histories.add(process, page_allowance(summary, process, runs));
  return histories.json();
}

}  // namespace gpumemtrace::analyzer
