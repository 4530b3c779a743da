#include "preload/aggregate/accounts.h"

#include <utility>

namespace gpumemtrace::aggregate {

using trace::Layer;

void Accounts::LayerAccount::set_live(int64_t bytes, int64_t time_ns) {
  if (bytes == totals.live_bytes) return;
  totals.live_bytes = bytes;
  timeline.record(time_ns, bytes);
  if (bytes <= totals.peak_bytes) [[likely]]
    return;
  totals.peak_bytes = bytes;
  totals.peak_ns = time_ns;
  ++peaks;
}

// A new peak visits no site. A site that has not changed since the peak still holds what it held then, so
// it is enough to look just before each change.
void Accounts::SiteAccount::catch_up_with_peak() {
  if (peaks_seen == layer->peaks) [[likely]]
    return;
  peaks_seen = layer->peaks;
  changed |= !is_as_at_peak();
  row.bytes_at_peak = row.live_bytes;
  row.blocks_at_peak = row.live_blocks();
}

Accounts::LayerAccount& Accounts::open_layer(int device, Layer layer) {
  LayerAccount*& account = layers_by_index_[index_of(device, layer)];
  account = &layers_[{device, layer}];
  account->totals = {.device = device, .layer = layer};
  account->timeline.limit_to(limits().layer_windows);
  account->slices.limit_to(limits().slices);
  return *account;
}

Accounts::SiteAccount& Accounts::site_account(const trace::Event& event, const Context& context) {
  const char* api = event.space == trace::Space::kTensor ? nullptr : event.api;
  const SiteKey key{event.stack,  event.native_stack, api,           static_cast<uint32_t>(context.phase),
                    event.device, layer_of(event),    context.stage, event.backing};
  if (event.stack >= last_site_by_stack_.size()) [[unlikely]]
    last_site_by_stack_.resize(event.stack + 1);
  SiteAccount*& last = last_site_by_stack_[event.stack];
  if (last && last->key == key) return *last;
  const auto known = sites_by_key_.find(key);
  last = known != sites_by_key_.end() ? known->second : &open_site(key, event, context);
  return *last;
}

Accounts::SiteAccount& Accounts::open_site(SiteKey key, const trace::Event& event, const Context& context) {
  if (sites_.size() >= kMostSites) {
    key.stack = key.native_stack = key.phase = 0;
    if (!std::exchange(has_too_many_sites_, true))
      notices_.push_back(
          "the job has too many different stacks and phases, so new ones are counted without either");
  }
  SiteAccount*& site = sites_by_key_[key];
  if (site) return *site;
  site = sites_.emplace_back(std::make_unique<SiteAccount>(key, window_limits_)).get();
  is_unsettled_.push_back(true);
  // So many would use up the windows in a few hits, and all of those would be written only to be merged.
  if (sites_.size() == kMostSites / 4) {
    window_limits_.steady = WindowLimits::kFewest;
    keep_to_window_limits();
  }
  site->layer = &layer_account(event.device, layer_of(event));
  site->row = {.id = std::ssize(sites_),
               .device = event.device,
               .layer = layer_of(event),
               .stack = key.stack,
               .native_stack = key.native_stack,
               .in_cache = event.in_cache,
               .first_allocation = allocations_,
               .phase = key.phase,
               .stage = context.stage,
               .in_operation = context.in_operation,
               .backing = event.backing};
  if (key.api) site->row.api = key.api;
  return *site;
}

void Accounts::note_change(SiteAccount& site) {
  if (site.changed) [[likely]]
    return;
  site.changed = true;
  is_unsettled_[site.row.id - 1] = true;
}

Accounts::Balance Accounts::change(SiteAccount& site, int64_t bytes, int64_t blocks, int64_t time_ns) {
  note_change(site);
  site.catch_up_with_peak();
  site.row.live_bytes += bytes;
  LayerAccount& layer = *site.layer;
  if (site.row.in_cache) [[unlikely]]
    layer.cache_bytes += bytes;
  if (site.row.layer != Layer::kProcess) [[likely]] {
    layer.set_live(layer.totals.live_bytes + bytes, time_ns);
    layer.slices.record({site.row.id, bytes, blocks}, time_ns);
  }
  return {site.row, site.history, layer.totals};
}

Accounts::Balance Accounts::allocate(const trace::Event& event, const Context& context,
                                     std::span<const OpenLoop> loops, int64_t number) {
  allocations_ = number;
  SiteAccount& site = site_account(event, context);
  if (!site.row.in_cache && site.row.layer != Layer::kProcess) {
    const Sample left_over{0, event.time_ns, site.history.without_workspaces(site.row.live_bytes),
                           site.row.live_blocks() - site.history.workspaces()};
    site.history.note_kept(site.in_loops.record(site.row, loops, left_over, number, loop_limits_));
  }
  const Balance balance = change(site, event.bytes, 1, event.time_ns);
  ++site.layer->totals.allocations;
  ++site.row.allocations;
  site.row.allocated_bytes += event.bytes;
  site.row.last_allocation = number;
  site.row.last_layer_bytes = balance.layer.live_bytes;
  site.history.record(site.row, {event.bytes, event.time_ns, context.iteration, balance.layer.live_bytes});
  if (window_limits_.in_use > kMostWindows) lower_window_limits();
  return balance;
}

Accounts::Balance Accounts::release(int64_t site_id, int64_t bytes, int64_t time_ns, bool in_backward,
                                    std::span<const OpenLoop> loops) {
  SiteAccount& site = *sites_[site_id - 1];
  if (!loops.empty() && loops.back().iteration_began >= site.row.last_allocation && !site.row.in_cache)
    site.in_loops.note_late_release(site.row, loops, bytes);
  const Balance balance = change(site, -bytes, -1, time_ns);
  ++site.layer->totals.frees;
  ++site.row.frees;
  site.row.last_free = allocations_;
  site.in_loops.note_release(site.history.without_workspaces(site.row.live_bytes), allocations_, in_backward);
  if (site.row.in_cache) follow_cache(site, time_ns);
  return balance;
}

// PyTorch reports nothing when it empties its cache.
void Accounts::follow_cache(const SiteAccount& segments, int64_t time_ns) {
  if (segments.row.layer != Layer::kDriver || segments.row.backing == trace::Backing::kPool) return;
  if (live_bytes(segments.row.device, Layer::kReserved) > segments.layer->cache_bytes)
    set_total(segments.row.device, Layer::kReserved, segments.layer->cache_bytes, time_ns);
}

void Accounts::count_refusal(const trace::Event& event) {
  ++layer_account(event.device, event.device == trace::kHost ? Layer::kPinned : Layer::kDriver)
        .totals.refusals;
}

void Accounts::set_total(int device, Layer layer, int64_t bytes, int64_t time_ns) {
  layer_account(device, layer).set_live(bytes, time_ns);
}

int64_t Accounts::live_bytes(int device, Layer layer) const {
  const LayerAccount* account = layers_by_index_[index_of(device, layer)];
  return account ? account->totals.live_bytes : 0;
}

void Accounts::add_workspace(int64_t site_id, int64_t bytes, bool is_growth) {
  SiteAccount& site = *sites_[site_id - 1];
  note_change(site);
  if (!is_growth) site.history.leave_out_workspace(bytes);
  site.workspace_bytes = std::max({site.workspace_bytes, bytes, site.history.workspace_bytes()});
  note_use(site_id, site.workspace_bytes);
}

// PyTorch gives its workspaces back after capturing a graph, and in later versions after each call. One that
// goes at once was never part of what the site keeps.
void Accounts::remove_workspace(int64_t site_id, int64_t bytes) {
  SiteAccount& site = *sites_[site_id - 1];
  site.history.forget_workspace(bytes);
  if (site.row.last_allocation != allocations_) return;
  site.workspace_bytes = 0;
  if (site.row.model_bytes == bytes) note_use(site_id, 0);
}

// Gradients come and go, so the most that was seen stands until the whole model has fallen out of use.
void Accounts::note_use(int64_t site_id, int64_t bytes) {
  SiteAccount& site = *sites_[site_id - 1];
  const int64_t used = bytes ? std::max(bytes, site.row.model_bytes) : site.workspace_bytes;
  if (std::exchange(site.row.model_bytes, used) != used) note_change(site);
}

bool Accounts::thin() {
  constexpr int kMostThinnings = 3;
  if (thinnings_ == kMostThinnings) return false;
  ++thinnings_;
  for (auto& [key, layer] : layers_) {
    layer.timeline.limit_to(limits().layer_windows);
    layer.slices.limit_to(limits().slices);
  }
  window_limits_.steady = std::min(window_limits_.steady, WindowLimits::kMost >> thinnings_);
  keep_to_window_limits();
  return true;
}

// Sites that have not grown give way first. Half of the most windows still show a trend, and beyond that a
// site's `climb` has to.
void Accounts::lower_window_limits() {
  constexpr int64_t kFirstLeastKept = 4096, kLastLeastKept = int64_t{1} << 50;
  WindowLimits& limits = window_limits_;
  if (limits.least_kept_bytes >= kLastLeastKept) return;
  if (limits.steady > WindowLimits::kFewest) {
    limits.steady /= 2;
  } else if (limits.grown == WindowLimits::kMost) {
    limits.grown /= 2;
  } else {
    if (!limits.least_kept_bytes)
      notices_.push_back(
          "so many stacks grow that those which keep the least are judged only by their latest rise");
    limits.least_kept_bytes = std::max(kFirstLeastKept, 4 * limits.least_kept_bytes);
  }
  keep_to_window_limits();
}

void Accounts::keep_to_window_limits() {
  for (const auto& site : sites_) {
    if (site->history.keep_to_limits()) is_unsettled_[site->row.id - 1] = true;
  }
}

void Accounts::take_changes(bool exact, trace::Rows& out) {
  for (auto& [key, layer] : layers_) {
    out.layers.push_back(layer.totals);
    layer.timeline.take_changes(key.first, key.second, out.timeline);
    layer.slices.take_changes(key.first, key.second, out);
  }
  // Room that is not used takes no memory, and a vector that doubles takes twice what it needs.
  if (constexpr size_t kManySites = 8192; sites_.size() > kManySites) {
    out.sites.reserve(sites_.size());
    out.site_windows.reserve(window_limits_.in_use);
    out.loop_windows.reserve(loop_limits_.in_use);
  }
  for (size_t index = 0; index < sites_.size(); ++index) {
    if (!is_unsettled_[index]) continue;
    SiteAccount& site = *sites_[index];
    site.catch_up_with_peak();
    site.history.take_changes(exact, out.site_windows);
    // The next peak changes a site that holds something else than at the last.
    is_unsettled_[index] = !site.history.is_written() || !site.is_as_at_peak();
    if (!std::exchange(site.changed, false)) continue;
    site.row.climb = site.history.climb();
    site.in_loops.take_changes(out);
    out.sites.push_back(site.row);
  }
}

}  // namespace gpumemtrace::aggregate
